/* An RP2040's USB controller as a CDC serial port. It is polled, so it adds nothing to a model's
 * time. The controller refuses the host's packets meanwhile, and the host sends them again. */
#ifndef MCU_RP2040_USB_H
#define MCU_RP2040_USB_H

#include <stdbool.h>

#include "mcu_chip.h"

#define USB_ADDR_ENDP MCU_REGISTER(0x50110000u)
#define USB_MAIN_CTRL MCU_REGISTER(0x50110040u)
#define USB_SIE_CTRL MCU_REGISTER(0x5011004Cu)
#define USB_SIE_STATUS MCU_REGISTER(0x50110050u)
#define USB_BUFF_STATUS MCU_REGISTER(0x50110058u)
#define USB_EP_STALL_ARM MCU_REGISTER(0x50110068u)
#define USB_USB_MUXING MCU_REGISTER(0x50110074u)
#define USB_USB_PWR MCU_REGISTER(0x50110078u)

#define MAIN_CTRL_CONTROLLER_EN (1u << 0)
#define SIE_CTRL_PULLUP_EN (1u << 16)
#define SIE_CTRL_EP0_INT_1BUF (1u << 29)
#define SIE_STATUS_SETUP_REC (1u << 17)
#define SIE_STATUS_BUS_RESET (1u << 19)
#define USB_MUXING_TO_PHY (1u << 0)
#define USB_MUXING_SOFTCON (1u << 3)
#define USB_PWR_VBUS_DETECT (1u << 2)
#define USB_PWR_VBUS_DETECT_OVERRIDE_EN (1u << 3)

/* The controller's own RAM. It and BUFF_STATUS count endpoints as twice their number, plus 1 for
 * OUT. Both of endpoint 0 share a buffer. */
#define DPRAM 0x50100000u
#define DPRAM_BYTES 4096u
#define SETUP_PACKET ((const volatile uint8_t *)DPRAM)
#define ENDPOINT_CONTROL(endpoint) MCU_REGISTER(DPRAM + 4u * (endpoint))
#define BUFFER_CONTROL(endpoint) MCU_REGISTER(DPRAM + 0x80u + 4u * (endpoint))
#define BUFFER_OFFSET(endpoint) ((endpoint) <= CONTROL_OUT ? 0x100u : 0x100u + 64u * (endpoint))
#define BUFFER(endpoint) ((volatile uint8_t *)(DPRAM + BUFFER_OFFSET(endpoint)))
enum {
    CONTROL_IN = 0,
    CONTROL_OUT = 1,
    NOTIFY_IN = 2,
    DATA_IN = 4,
    DATA_OUT = 5
};

#define ENDPOINT_ENABLED (1u << 31 | 1u << 29) /* with a bit in BUFF_STATUS for each packet */
#define ENDPOINT_BULK (2u << 26)
#define ENDPOINT_INTERRUPT (3u << 26)
#define BUFFER_LENGTH 0x3FFu
#define BUFFER_AVAILABLE (1u << 10)
#define BUFFER_STALL (1u << 11)
#define BUFFER_DATA1 (1u << 13)
#define BUFFER_FULL (1u << 15)

#define PACKET_BYTES 64u
/* Shorter packets each end a transfer, and keep clear of the erratum RP2040-E15. */
#define MOST_SENT_BYTES 48u
#define BOOT_ROM_BAUD 1200u

/* A request's type, and then its number. */
enum {
    SET_ADDRESS = 0x0005,
    SET_CONFIGURATION = 0x0009,
    CLEAR_ENDPOINT_FEATURE = 0x0201,
    SET_LINE_CODING = 0x2120,
    SET_CONTROL_LINE_STATE = 0x2122,
    GET_DEVICE_STATUS = 0x8000,
    GET_DESCRIPTOR = 0x8006,
    GET_CONFIGURATION = 0x8008,
    GET_INTERFACE_STATUS = 0x8100,
    GET_ENDPOINT_STATUS = 0x8200,
    GET_LINE_CODING = 0xA121
};

/* clang-format off */
/* USB 1.1, the class and subclass by which Windows picks its serial driver, and the ids that
 * Raspberry Pi gives an RP2040's serial port. */
static const uint8_t device_descriptor[] = {
    18, 1, 0x10, 0x01, 2, 2, 0, PACKET_BYTES, 0x8A, 0x2E, 0x0A, 0x00, 0x01, 0x00, 0, 1, 0, 1,
};
/* It is shorter than a packet, so that every answer on endpoint 0 is one packet. */
static const uint8_t configuration_descriptor[] = {
    9, 2, 62, 0, 2, 1, 0, 0x80, 50,     /* two interfaces, and 100 mA from the bus */
    9, 4, 0, 0, 1, 2, 2, 0, 0,          /* the first: the abstract control model */
    5, 0x24, 0, 0x10, 0x01,             /* CDC 1.1 */
    4, 0x24, 2, 2,                      /* with line coding and line state */
    5, 0x24, 6, 0, 1,                   /* which controls the second */
    7, 5, 0x81, 3, 8, 0, 255,           /* NOTIFY_IN, which never sends */
    9, 4, 1, 0, 2, 10, 0, 0, 0,         /* the second: data */
    7, 5, 0x02, 2, PACKET_BYTES, 0, 0,  /* DATA_OUT */
    7, 5, 0x82, 2, PACKET_BYTES, 0, 0,  /* DATA_IN */
};
static const uint8_t languages[] = {4, 3, 0x09, 0x04};
static const uint8_t product[] = {16, 3, 'm', 0, 'c', 0, 'u', 0, 't', 0, 'o', 0, 'o', 0, 'l', 0};
/* clang-format on */

static uint8_t line_coding[7] = {0x00, 0xC2, 0x01, 0x00, 0, 0, 8};
static struct {
    uint16_t request;
    uint8_t address;
    uint8_t configuration;
    uint8_t busy;  /* A bit for each endpoint whose buffer the controller has. */
    uint8_t data1; /* A bit for each endpoint whose next packet is DATA1. */
    uint8_t received;
    uint8_t taken;
} usb;

/* Gives the controller a buffer to send or to fill. */
static void hand_over(uint32_t endpoint, uint32_t size)
{
    const uint32_t bit = 1u << endpoint, is_out = endpoint & 1u;
    const uint32_t control =
        size | (usb.data1 & bit ? BUFFER_DATA1 : 0) | (is_out ? 0 : BUFFER_FULL);

    usb.data1 ^= (uint8_t)bit;
    usb.busy |= (uint8_t)bit;
    /* The controller has a slower clock, and must see the rest before it sees AVAILABLE. */
    for (int i = 0; i < 8; i++) {
        BUFFER_CONTROL(endpoint) = control;
    }
    BUFFER_CONTROL(endpoint) = control | BUFFER_AVAILABLE;
}

static void send_usb_packet(uint32_t endpoint, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        BUFFER(endpoint)[i] = data[i];
    }
    hand_over(endpoint, size);
}

static void reset_endpoint(uint32_t endpoint)
{
    BUFFER_CONTROL(endpoint) = 0;
    USB_BUFF_STATUS = 1u << endpoint;
    usb.busy &= (uint8_t)~(1u << endpoint);
    usb.data1 &= (uint8_t)~(1u << endpoint);
}

static void configure(uint8_t configuration)
{
    usb.configuration = configuration;
    usb.received = usb.taken = 0;
    reset_endpoint(DATA_IN);
    reset_endpoint(DATA_OUT);
}

static void answer(const uint8_t *data, size_t size)
{
    const size_t wanted = SETUP_PACKET[7] ? size : SETUP_PACKET[6];
    send_usb_packet(CONTROL_IN, data, size < wanted ? size : wanted);
}

static void refuse(void)
{
    USB_EP_STALL_ARM = 1u << CONTROL_IN | 1u << CONTROL_OUT;
    BUFFER_CONTROL(CONTROL_IN) = BUFFER_STALL;
    BUFFER_CONTROL(CONTROL_OUT) = BUFFER_STALL;
}

static void send_descriptor(uint8_t type, uint8_t index)
{
    if (type == 1) {
        answer(device_descriptor, sizeof device_descriptor);
    } else if (type == 2) {
        answer(configuration_descriptor, sizeof configuration_descriptor);
    } else if (type == 3 && index == 0) {
        answer(languages, sizeof languages);
    } else if (type == 3 && index == 1) {
        answer(product, sizeof product);
    } else {
        refuse();
    }
}

static void begin_request(void)
{
    static const uint8_t no_status[2] = {0, 0};

    reset_endpoint(CONTROL_IN);
    reset_endpoint(CONTROL_OUT);
    usb.data1 |= 1u << CONTROL_IN | 1u << CONTROL_OUT;
    usb.request = (uint16_t)(SETUP_PACKET[0] << 8 | SETUP_PACKET[1]);
    switch (usb.request) {
    case GET_DESCRIPTOR:
        send_descriptor(SETUP_PACKET[3], SETUP_PACKET[2]);
        return;
    case GET_DEVICE_STATUS:
    case GET_INTERFACE_STATUS:
    case GET_ENDPOINT_STATUS:
        answer(no_status, sizeof no_status);
        return;
    case GET_CONFIGURATION:
        answer(&usb.configuration, 1);
        return;
    case GET_LINE_CODING:
        answer(line_coding, sizeof line_coding);
        return;
    case SET_LINE_CODING:
        hand_over(CONTROL_OUT, PACKET_BYTES);
        return;
    case SET_ADDRESS:
        usb.address = SETUP_PACKET[2];
        break;
    case SET_CONFIGURATION:
        configure(SETUP_PACKET[2]);
        break;
    case CLEAR_ENDPOINT_FEATURE:
        if ((SETUP_PACKET[4] & 0xFu) == DATA_IN / 2) {
            reset_endpoint(SETUP_PACKET[4] & 0x80u ? DATA_IN : DATA_OUT);
        }
        break;
    case SET_CONTROL_LINE_STATE:
        break;
    default:
        refuse();
        return;
    }
    hand_over(CONTROL_IN, 0);
}

/* Calls the ROM's function "UB", which restarts the chip as a drive. Nothing returns from it, so
 * the stack starts afresh. */
__attribute__((naked, noinline)) static void enter_boot_rom(void)
{
    __asm__ volatile(".syntax unified\n"
                     "    ldr r0, =mcu_stack_top\n"
                     "    msr msp, r0\n"
                     "    movs r2, #0\n"
                     "    ldrh r0, [r2, #0x14]\n" /* the table of functions */
                     "    ldrh r2, [r2, #0x18]\n" /* the function that searches it */
                     "    ldr r1, =0x4255\n"
                     "    blx r2\n"
                     "    movs r2, r0\n"
                     "    movs r0, #0\n"
                     "    movs r1, #0\n"
                     "    blx r2\n"
                     "    .ltorg\n");
}

static void continue_request(uint32_t finished)
{
    if (finished & 1u << CONTROL_OUT && usb.request == SET_LINE_CODING) {
        for (size_t i = 0; i < sizeof line_coding; i++) {
            line_coding[i] = BUFFER(CONTROL_OUT)[i];
        }
        hand_over(CONTROL_IN, 0);
    }
    if (!(finished & 1u << CONTROL_IN)) {
        return;
    }
    const uint32_t baud = (uint32_t)(line_coding[0] | line_coding[1] << 8 | line_coding[2] << 16);
    if (usb.request & 0x8000u) {
        hand_over(CONTROL_OUT, 0); /* for the host's acknowledgement */
    } else if (usb.request == SET_ADDRESS) {
        USB_ADDR_ENDP = usb.address;
    } else if (usb.request == SET_LINE_CODING && baud == BOOT_ROM_BAUD) {
        enter_boot_rom();
    }
}

static void usb_poll(void)
{
    /* In this order, a request's last packet is dealt with before the next request. */
    const uint32_t status = USB_SIE_STATUS;
    const uint32_t finished = USB_BUFF_STATUS;

    if (finished) {
        USB_BUFF_STATUS = finished;
        usb.busy &= (uint8_t)~finished;
        if (finished & 1u << DATA_OUT) {
            usb.received = (uint8_t)(BUFFER_CONTROL(DATA_OUT) & BUFFER_LENGTH);
            usb.taken = 0;
        }
        continue_request(finished);
    }
    if (status & SIE_STATUS_BUS_RESET) {
        USB_ADDR_ENDP = 0;
        configure(0);
        USB_SIE_STATUS = SIE_STATUS_BUS_RESET;
    }
    if (status & SIE_STATUS_SETUP_REC) {
        USB_SIE_STATUS = SIE_STATUS_SETUP_REC;
        begin_request();
    }
}

static void usb_start(void)
{
    for (uint32_t offset = 0; offset < DPRAM_BYTES; offset += 4) {
        MCU_REGISTER(DPRAM + offset) = 0;
    }
    ENDPOINT_CONTROL(NOTIFY_IN) = ENDPOINT_ENABLED | ENDPOINT_INTERRUPT | BUFFER_OFFSET(NOTIFY_IN);
    ENDPOINT_CONTROL(DATA_IN) = ENDPOINT_ENABLED | ENDPOINT_BULK | BUFFER_OFFSET(DATA_IN);
    ENDPOINT_CONTROL(DATA_OUT) = ENDPOINT_ENABLED | ENDPOINT_BULK | BUFFER_OFFSET(DATA_OUT);
    USB_USB_MUXING = USB_MUXING_TO_PHY | USB_MUXING_SOFTCON;
    USB_USB_PWR = USB_PWR_VBUS_DETECT | USB_PWR_VBUS_DETECT_OVERRIDE_EN;
    USB_MAIN_CTRL = MAIN_CTRL_CONTROLLER_EN;
    USB_SIE_CTRL = SIE_CTRL_EP0_INT_1BUF | SIE_CTRL_PULLUP_EN;
}

static int usb_read(void)
{
    while (usb.taken == usb.received) {
        if (usb.configuration && !(usb.busy & 1u << DATA_OUT)) {
            hand_over(DATA_OUT, PACKET_BYTES);
        }
        usb_poll();
    }
    return BUFFER(DATA_OUT)[usb.taken++];
}

static void usb_write(const uint8_t *data, size_t size)
{
    while (size > 0 && usb.configuration) {
        const size_t part = size < MOST_SENT_BYTES ? size : MOST_SENT_BYTES;
        send_usb_packet(DATA_IN, data, part);
        while (usb.busy & 1u << DATA_IN) {
            usb_poll();
        }
        data += part;
        size -= part;
    }
}

#endif
