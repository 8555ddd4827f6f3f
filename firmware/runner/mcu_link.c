#include "mcu_link.h"

#define REPLY_FLAG 0x80u
#define SEQUENCE_BYTES 4u
#define STATUS_OFFSET (MCU_LINK_REPLY_HEADER_BYTES - 1u)
#define USB_PACKET_BYTES 64u

static void send_packet(const mcu_link_t *link, const uint8_t *packet, size_t size)
{
    uint8_t frame[MCU_FRAME_WIRE_BYTES];
    const size_t frame_size = mcu_frame_encode(frame, packet, size);

    link->port.write(frame, frame_size);
    /* A USB host holds a full packet back until a short one follows, and some stacks send none. So
     * the delimiter goes once more. */
    if (frame_size == USB_PACKET_BYTES) {
        link->port.write(frame, 1);
    }
}

static void write_reply_header(uint8_t *reply, const uint8_t *request, mcu_reply_status_t status)
{
    reply[0] = (uint8_t)(request[0] | REPLY_FLAG);
    for (size_t i = 1; i <= SEQUENCE_BYTES; i++) {
        reply[i] = request[i];
    }
    reply[STATUS_OFFSET] = (uint8_t)status;
}

/* Accepts HELLO, and the request with the next sequence number. A retry gets the kept reply again
 * and anything else is refused, so no copy of an older request is executed, however late. */
static bool accept_request(const mcu_link_t *link)
{
    const uint8_t *const request = link->decoder.bytes;
    const uint32_t advance =
        mcu_frame_get(request + 1, SEQUENCE_BYTES) - mcu_frame_get(link->reply + 1, SEQUENCE_BYTES);

    if (advance == 0 && mcu_link_is_reply_to(link, request[0])) {
        send_packet(link, link->reply, link->reply_size);
    } else if (request[0] == MCU_COMMAND_HELLO || (link->in_session && advance == 1)) {
        return true;
    } else {
        uint8_t refusal[MCU_LINK_REPLY_HEADER_BYTES];
        write_reply_header(refusal, request, MCU_REPLY_NO_SESSION);
        send_packet(link, refusal, sizeof refusal);
    }
    return false;
}

void mcu_link_init(mcu_link_t *link, const mcu_runner_port_t *port)
{
    link->port = *port;
    link->decoder.count = 0;
    link->in_session = false;
    link->reply[0] = 0;
}

bool mcu_link_receive(mcu_link_t *link)
{
    for (int byte = link->port.read(); byte >= 0; byte = link->port.read()) {
        const size_t size = mcu_frame_decode(&link->decoder, (uint8_t)byte);
        /* Ignoring replies keeps a line that echoes from talking to itself. */
        if (size >= MCU_LINK_REQUEST_HEADER_BYTES && !(mcu_link_command(link) & REPLY_FLAG) &&
            accept_request(link)) {
            link->request_size = (uint8_t)(size - MCU_LINK_REQUEST_HEADER_BYTES);
            return true;
        }
    }
    return false;
}

void mcu_link_begin_reply(mcu_link_t *link)
{
    write_reply_header(link->reply, link->decoder.bytes, MCU_REPLY_DONE);
    mcu_link_discard_reply_body(link);
}

bool mcu_link_is_reply_to(const mcu_link_t *link, uint8_t command)
{
    return link->reply[0] == (command | REPLY_FLAG);
}

void mcu_link_append(mcu_link_t *link, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        link->reply[link->reply_size++] = bytes[i];
    }
}

void mcu_link_append_number(mcu_link_t *link, size_t size, uint32_t value)
{
    mcu_frame_put(link->reply + link->reply_size, size, value);
    link->reply_size += size;
}

void mcu_link_send_reply(mcu_link_t *link, mcu_reply_status_t status)
{
    link->reply[STATUS_OFFSET] = (uint8_t)status;
    send_packet(link, link->reply, link->reply_size);
}
