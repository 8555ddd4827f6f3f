/* A libFuzzer target for the runner. An input is a byte of options, then records. A record's first
 * byte gives its size and whether it is noise, or a request to be framed soundly. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "mcu_frame.h"
#include "mcu_runner.h"

enum {
    HAS_COUNTERS = 1,
    HAS_OBSERVER = 2,
    INIT_FAILS = 4,
    MODEL_FAILS = 8
};
enum {
    SIZE_MASK = 0x3F,
    IS_NOISE = 0x40,
    HAS_OWN_SEQUENCE = 0x80
};
enum {
    HELLO = 1,
    REPLY_FLAG = 0x80,
    HEADER_BYTES = 5,
    STEPS = 4,
    LONGEST_INPUT = 512
};

/* Each is an object of its own, so that AddressSanitizer guards it. */
static uint8_t arena[100], input_0[1], input_1[70], output_0[3], output_1[90];
static const uint32_t input_bytes[] = {sizeof input_0, sizeof input_1};
static const uint32_t output_bytes[] = {sizeof output_0, sizeof output_1};

static uint8_t options, wire[LONGEST_INPUT * MCU_FRAME_WIRE_BYTES], last_reply;
static size_t wire_size, wire_read;
static uint32_t sequence, ticks;
static uint64_t frames, replies;

static int init(void)
{
    return options & INIT_FAILS;
}

static void reset(void)
{
    memset(arena, 0, sizeof arena);
}

static int invoke(void)
{
    memcpy(output_1, input_1, sizeof input_1);
    return options & MODEL_FAILS;
}

static int invoke_observed(mcu_runner_observer_t *observer, void *user)
{
    for (int step = 0; step <= STEPS; step++) {
        observer(user, step);
    }
    return invoke();
}

static void *input(int index)
{
    return (uint8_t *[]){input_0, input_1}[index];
}

static const void *output(int index)
{
    return (uint8_t *[]){output_0, output_1}[index];
}

static uint32_t count(void)
{
    return ticks += 1000003u;
}

static int read_wire(void)
{
    assert(wire_read <= wire_size && "the runner waits for more after a HELLO");
    return wire_read++ < wire_size ? wire[wire_read - 1] : -1;
}

static void check_reply(const uint8_t *frame, size_t size)
{
    mcu_frame_decoder_t decoder = {0};
    size_t packet_size = 0;

    assert(size <= MCU_FRAME_WIRE_BYTES);
    if (size == 1 && frame[0] == 0) {
        return; /* It follows a full frame. */
    }
    for (size_t i = 0; i < size; i++) {
        packet_size = mcu_frame_decode(&decoder, frame[i]);
    }
    assert(packet_size > HEADER_BYTES && decoder.bytes[0] & REPLY_FLAG);
    last_reply = decoder.bytes[0];
    replies++;
}

static void add_packet(const uint8_t *packet, size_t size)
{
    const size_t kept = size < MCU_FRAME_PACKET_BYTES ? size : MCU_FRAME_PACKET_BYTES;
    wire_size += mcu_frame_encode(wire + wire_size, packet, kept);
}

static void add_request(uint8_t command, const uint8_t *body, size_t size)
{
    uint8_t packet[HEADER_BYTES + SIZE_MASK] = {command};
    mcu_frame_put(packet + 1, 4, ++sequence);
    memcpy(packet + HEADER_BYTES, body, size);
    add_packet(packet, HEADER_BYTES + size);
}

static void add_record(uint8_t kind, const uint8_t *bytes, size_t size)
{
    frames++;
    if (kind & IS_NOISE) {
        memcpy(wire + wire_size, bytes, size);
        wire_size += size;
    } else if (kind & HAS_OWN_SEQUENCE || size == 0) {
        add_packet(bytes, size);
    } else {
        add_request(bytes[0], bytes + 1, size - 1);
    }
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%" PRIu64 " frames, %" PRIu64 " replies\n", frames, replies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > LONGEST_INPUT) {
        return 0;
    }
    options = data[0];
    wire_size = wire_read = sequence = ticks = last_reply = 0;
    for (size_t at = 1; at < size;) {
        const uint8_t kind = data[at++];
        const size_t wanted = kind & SIZE_MASK, taken = wanted < size - at ? wanted : size - at;
        add_record(kind, data + at, taken);
        at += taken;
    }
    /* Whatever came before, a new host is answered. Its first HELLO may only end a halt. */
    add_request(HELLO, data, 0);
    add_request(HELLO, data, 0);

    const mcu_runner_model_t model = {
        .arena = arena,
        .arena_bytes = sizeof arena,
        .input_count = 2,
        .output_count = 2,
        .input_bytes = input_bytes,
        .output_bytes = output_bytes,
        .init = init,
        .reset = reset,
        .invoke = invoke,
        .invoke_observed = options & HAS_OBSERVER ? invoke_observed : NULL,
        .input = input,
        .output = output,
    };
    uint32_t (*const counter)(void) = options & HAS_COUNTERS ? count : NULL;
    mcu_runner_serve(&model, &(mcu_runner_port_t){read_wire, check_reply, counter, counter});
    assert(last_reply == (HELLO | REPLY_FLAG));
    return 0;
}
