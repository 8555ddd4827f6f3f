#include "mcu_runner.h"

#include <stdbool.h>

#include "mcu_frame.h"
#include "mcu_look.h"
#include "mcu_stopwatch.h"

#define PROTOCOL_VERSION 1u
#define REPLY_FLAG 0x80u
#define SEQUENCE_BYTES 4u
#define REQUEST_HEADER_BYTES 5u /* command, sequence */
#define REPLY_HEADER_BYTES 6u   /* command with REPLY_FLAG, sequence, status */
#define USB_PACKET_BYTES 64u
#define LOCATION_BYTES 6u /* tensor index, offset */

enum {
    HELLO = 1,
    RESET = 2,
    WRITE = 3,
    INVOKE = 4,
    READ = 5,
    TIME_STEPS = 6,
    TRACE = 7,
    WATCH = 8,
    CHECK = 9,
    PEEK = 10,
    FINISH = 11,
    STACK = 12
};

typedef enum {
    DONE = 0,
    RUNNING = 1,
    NO_SESSION = 2,
    BAD_REQUEST = 3,
    BROKEN_GUARD = 4,
    FAULT = 5
} status_t;

typedef struct {
    const mcu_runner_model_t *model;
    mcu_runner_port_t port;
    mcu_frame_decoder_t decoder;
    int init_status;
    bool in_session;
    uint8_t watched_status; /* That of the latest inference that WATCH began. */
    /* The latest reply, kept to answer a repeated request without obeying it again. */
    size_t reply_size;
    uint8_t reply[MCU_FRAME_PACKET_BYTES];
} runner_t;

/* Static, so that it outlives a poll, and a fault handler finds it whatever became of the stack. */
static runner_t the_runner;

/* One more than the number of the step that TRACE or WATCH is running, or 0. The emulator finds it
 * by name.
 */
static volatile uint32_t mcu_traced_step;

static void copy(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        to[i] = from[i];
    }
}

/* Lengthens the reply, and returns the new field. */
static uint8_t *append(runner_t *runner, size_t size)
{
    uint8_t *const field = runner->reply + runner->reply_size;
    runner->reply_size += size;
    return field;
}

static void append_number(runner_t *runner, size_t size, uint32_t value)
{
    mcu_frame_put(append(runner, size), size, value);
}

static void set_status(runner_t *runner, status_t status)
{
    runner->reply[REPLY_HEADER_BYTES - 1u] = (uint8_t)status;
}

static void send_packet(const runner_t *runner, const uint8_t *packet, size_t size)
{
    uint8_t frame[MCU_FRAME_WIRE_BYTES];
    const size_t frame_size = mcu_frame_encode(frame, packet, size);

    runner->port.write(frame, frame_size);
    /* A USB host holds a full packet back until a short one follows, and some stacks send none. So
     * the delimiter goes once more. */
    if (frame_size == USB_PACKET_BYTES) {
        runner->port.write(frame, 1);
    }
}

static void send_reply(const runner_t *runner)
{
    send_packet(runner, runner->reply, runner->reply_size);
}

typedef struct {
    uint32_t tensor;
    uint32_t offset;
} location_t;

static location_t get_location(const uint8_t *body)
{
    const location_t location = {mcu_frame_get(body, 2), mcu_frame_get(body + 2, 4)};
    return location;
}

static bool is_inside(location_t at, size_t size, const uint32_t *tensor_bytes, uint32_t count)
{
    return at.tensor < count && at.offset < tensor_bytes[at.tensor] &&
           size <= tensor_bytes[at.tensor] - at.offset;
}

static status_t hello(runner_t *runner)
{
    runner->in_session = true;
    append_number(runner, 1, PROTOCOL_VERSION);
    copy(append(runner, MCU_RUNNER_ID_BYTES), runner->model->source_id, MCU_RUNNER_ID_BYTES);
    copy(append(runner, MCU_RUNNER_ID_BYTES), runner->model->build_id, MCU_RUNNER_ID_BYTES);
    append_number(runner, 1, (uint32_t)runner->init_status);
    return DONE;
}

static status_t write_input(const runner_t *runner, const uint8_t *body, size_t body_size)
{
    const mcu_runner_model_t *const model = runner->model;
    if (body_size < LOCATION_BYTES) {
        return BAD_REQUEST;
    }
    const location_t at = get_location(body);
    const size_t size = body_size - LOCATION_BYTES;
    if (!is_inside(at, size, model->input_bytes, model->input_count)) {
        return BAD_REQUEST;
    }
    copy((uint8_t *)model->input((int)at.tensor) + at.offset, body + LOCATION_BYTES, size);
    return DONE;
}

static status_t read_output(runner_t *runner, const uint8_t *body, size_t body_size)
{
    const mcu_runner_model_t *const model = runner->model;
    if (body_size != LOCATION_BYTES + 1u) {
        return BAD_REQUEST;
    }
    const location_t at = get_location(body);
    const size_t size = body[LOCATION_BYTES];
    if (size > MCU_FRAME_PACKET_BYTES - REPLY_HEADER_BYTES ||
        !is_inside(at, size, model->output_bytes, model->output_count)) {
        return BAD_REQUEST;
    }
    copy(append(runner, size), (const uint8_t *)model->output((int)at.tensor) + at.offset, size);
    return DONE;
}

/* No two are alike, so that neither a fill nor a shifted copy goes unseen. */
static uint8_t guard_byte(int index)
{
    return (uint8_t)(0xA5 + 29 * index);
}

static void set_guards(const mcu_runner_model_t *model)
{
    uint8_t *const after = model->arena + model->arena_bytes;
    for (int i = 0; i < MCU_RUNNER_GUARD_BYTES; i++) {
        model->arena[-1 - i] = guard_byte(2 * i);
        after[i] = guard_byte(2 * i + 1);
    }
}

static status_t check_guards(runner_t *runner)
{
    const uint8_t *const arena = runner->model->arena;
    const uint8_t *const after = arena + runner->model->arena_bytes;
    for (int i = 0; i < MCU_RUNNER_GUARD_BYTES; i++) {
        if (arena[-1 - i] != guard_byte(2 * i) || after[i] != guard_byte(2 * i + 1)) {
            runner->reply_size = REPLY_HEADER_BYTES;
            return BROKEN_GUARD;
        }
    }
    return DONE;
}

/* The runner is deaf while the model runs, so it says first that the silence has a reason. */
static void announce_inference(runner_t *runner)
{
    set_status(runner, RUNNING);
    send_reply(runner);
}

static status_t invoke(runner_t *runner)
{
    uint32_t (*const cycles)(void) = runner->port.cycles;

    announce_inference(runner);
    const uint32_t start = cycles ? cycles() : 0;
    const int model_status = runner->model->invoke();
    const uint32_t stop = cycles ? cycles() : 0;

    append_number(runner, 1, (uint32_t)model_status);
    if (cycles) {
        append_number(runner, 4, stop - start);
    }
    return check_guards(runner);
}

static status_t time_steps(runner_t *runner, const uint8_t *body, size_t body_size)
{
    mcu_stopwatch_t watch;
    if (body_size != 4 || !runner->port.cycles || !runner->model->invoke_observed) {
        return BAD_REQUEST;
    }
    announce_inference(runner);
    mcu_stopwatch_init(&watch, runner->port.cycles, mcu_frame_get(body, 4));
    append_number(runner, 1, (uint32_t)runner->model->invoke_observed(mcu_stopwatch_lap, &watch));
    for (size_t i = 0; i < MCU_STOPWATCH_STEPS; i++) {
        append_number(runner, 4, watch.totals[i]);
    }
    return check_guards(runner);
}

static void note_step(void *user, int step)
{
    (void)user;
    mcu_traced_step = (uint32_t)step + 1u;
}

/* The host asks for this only after a fault, so an ordinary inference pays nothing for it. */
static status_t trace(runner_t *runner)
{
    if (!runner->model->invoke_observed) {
        return BAD_REQUEST;
    }
    announce_inference(runner);
    append_number(runner, 1, (uint32_t)runner->model->invoke_observed(note_step, NULL));
    mcu_traced_step = 0;
    return check_guards(runner);
}

static void start_reply(uint8_t *reply, const uint8_t *request, status_t status)
{
    copy(reply, request, REQUEST_HEADER_BYTES);
    reply[0] |= REPLY_FLAG;
    reply[REPLY_HEADER_BYTES - 1u] = (uint8_t)status;
}

static void begin_reply_to(runner_t *runner, const uint8_t *request)
{
    start_reply(runner->reply, request, DONE);
    runner->reply_size = REPLY_HEADER_BYTES;
}

/* Only the next request of the session is due, so no copy of an older one is, however late. This
 * answers all others. */
static bool is_due(const runner_t *runner, const uint8_t *request)
{
    const uint8_t command = request[0];
    const uint32_t advance = mcu_frame_get(request + 1, SEQUENCE_BYTES) -
                             mcu_frame_get(runner->reply + 1, SEQUENCE_BYTES);

    if (advance == 0 && runner->reply[0] == (command | REPLY_FLAG)) {
        send_reply(runner);
    } else if (command == HELLO || (runner->in_session && advance == 1)) {
        return true;
    } else {
        uint8_t refusal[REPLY_HEADER_BYTES];
        start_reply(refusal, request, NO_SESSION);
        send_packet(runner, refusal, sizeof refusal);
    }
    return false;
}

/* The size of a request that is due, which is in the decoder, or 0 once the port has no byte. */
static size_t next_request(runner_t *runner)
{
    const uint8_t *const packet = runner->decoder.bytes;

    for (int byte = runner->port.read(); byte >= 0; byte = runner->port.read()) {
        const size_t size = mcu_frame_decode(&runner->decoder, (uint8_t)byte);
        /* Ignoring replies keeps a line that echoes from talking to itself. */
        if (size >= REQUEST_HEADER_BYTES && !(packet[0] & REPLY_FLAG) && is_due(runner, packet)) {
            return size;
        }
    }
    return 0;
}

/* An inference that pauses for the host. The looks of a CHECK stay in the decoder while it runs. */
typedef struct {
    runner_t *runner;
    size_t looks;
    size_t passed;
    bool is_released;
} watch_t;

static status_t report_looks(runner_t *runner, size_t passed, bool has_ended)
{
    append_number(runner, 1, (uint32_t)passed);
    append_number(runner, 1, has_ended);
    return DONE;
}

/* Returns false if the inference must run on before the CHECK can be answered. */
static bool take_looks(watch_t *watch, bool is_new)
{
    runner_t *const runner = watch->runner;
    const uint8_t *const looks = runner->decoder.bytes + REQUEST_HEADER_BYTES;

    for (; watch->passed < watch->looks; watch->passed++, is_new = false) {
        const uint8_t *const look = looks + watch->passed * MCU_LOOK_BYTES;
        const mcu_look_result_t result =
            mcu_look(runner->model, look, mcu_traced_step - 1u, is_new);
        if (result == MCU_LOOK_NOT_YET) {
            return false;
        }
        if (result == MCU_LOOK_FAILED) {
            break;
        }
    }
    watch->looks = 0;
    set_status(runner, report_looks(runner, watch->passed, false));
    return true;
}

static status_t peek(runner_t *runner, const uint8_t *body)
{
    const size_t size = body[4];
    const uint8_t *const bytes = mcu_look_locate(runner->model, mcu_frame_get(body, 4), size);
    if (!bytes || size > MCU_FRAME_PACKET_BYTES - REPLY_HEADER_BYTES) {
        return BAD_REQUEST;
    }
    copy(append(runner, size), bytes, size);
    return DONE;
}

/* A request of any other kind, such as a new host's HELLO, ends the watch. Its retry is obeyed. */
static void take_request(watch_t *watch)
{
    runner_t *const runner = watch->runner;
    const uint8_t *const request = runner->decoder.bytes;
    size_t size;

    do {
        size = next_request(runner);
    } while (size == 0);
    size -= REQUEST_HEADER_BYTES;
    watch->is_released = request[0] != CHECK && request[0] != PEEK;
    if (watch->is_released && request[0] != FINISH) {
        /* A late copy of HELLO has no retry, and the host must learn that it lost the watch. */
        runner->in_session = request[0] != HELLO;
        return;
    }
    begin_reply_to(runner, request);
    if (request[0] == PEEK) {
        set_status(runner, size == 5 ? peek(runner, request + REQUEST_HEADER_BYTES) : BAD_REQUEST);
        return;
    }
    if (request[0] == CHECK) {
        watch->passed = watch->looks = 0;
        for (; size >= MCU_LOOK_BYTES; size -= MCU_LOOK_BYTES) {
            watch->looks++;
        }
        if (size > 0 || watch->looks == 0) {
            watch->looks = 0;
            set_status(runner, BAD_REQUEST);
            return;
        }
    }
    announce_inference(runner);
}

/* An observer, which serves the host until it wants the inference to run on. */
static void hold_before_step(void *user, int step)
{
    watch_t *const watch = user;

    for (bool is_new = mcu_traced_step != 0; !watch->is_released; is_new = false) {
        if (watch->looks > 0 && !take_looks(watch, is_new)) {
            break;
        }
        send_reply(watch->runner);
        take_request(watch);
    }
    note_step(NULL, step);
}

static status_t finish(runner_t *runner)
{
    append_number(runner, 1, runner->watched_status);
    return check_guards(runner);
}

/* What this returns is the answer to whichever request let the inference end. */
static status_t watch_inference(runner_t *runner)
{
    watch_t watch = {.runner = runner};
    if (!runner->model->invoke_observed) {
        return BAD_REQUEST;
    }
    runner->watched_status = (uint8_t)runner->model->invoke_observed(hold_before_step, &watch);
    mcu_traced_step = 0;
    if (watch.looks > 0) {
        return report_looks(runner, watch.passed, true);
    }
    return runner->reply[0] == (FINISH | REPLY_FLAG) ? finish(runner) : DONE;
}

static status_t obey(runner_t *runner, uint8_t command, const uint8_t *body, size_t body_size)
{
    if (command == HELLO) {
        return hello(runner);
    }
    if (runner->init_status != 0) {
        return BAD_REQUEST;
    }
    switch (command) {
    case RESET:
        runner->model->reset();
        return DONE;
    case WRITE:
        return write_input(runner, body, body_size);
    case INVOKE:
        return invoke(runner);
    case READ:
        return read_output(runner, body, body_size);
    case TIME_STEPS:
        return time_steps(runner, body, body_size);
    case TRACE:
        return trace(runner);
    case WATCH:
        return watch_inference(runner);
    case CHECK:
        return report_looks(runner, 0, true);
    case FINISH:
        return finish(runner);
    case STACK:
        if (runner->port.stack_use) {
            append_number(runner, 4, runner->port.stack_use());
        }
        return DONE;
    default:
        return BAD_REQUEST;
    }
}

static void answer(runner_t *runner, const uint8_t *request, size_t size)
{
    begin_reply_to(runner, request);
    set_status(runner, obey(runner, request[0], request + REQUEST_HEADER_BYTES,
                            size - REQUEST_HEADER_BYTES));
    send_reply(runner);
}

/* A kernel that reads what nothing wrote must not get away with it because RAM starts at zero. */
static void fill_with_junk(uint8_t *bytes, size_t size)
{
    uint32_t state = 1;
    for (size_t i = 0; i < size; i++) {
        state = state * 1664525u + 1013904223u;
        bytes[i] = (uint8_t)(state >> 24);
    }
}

void mcu_runner_init(const mcu_runner_model_t *model, const mcu_runner_port_t *port)
{
    runner_t *const runner = &the_runner;

    runner->model = model;
    runner->port = *port;
    runner->decoder.count = 0;
    runner->in_session = false;
    runner->reply[0] = 0;
    fill_with_junk(model->arena, model->arena_bytes);
    set_guards(model);
    runner->init_status = model->init();
}

void mcu_runner_poll(void)
{
    runner_t *const runner = &the_runner;

    for (size_t size = next_request(runner); size > 0; size = next_request(runner)) {
        answer(runner, runner->decoder.bytes, size);
    }
}

void mcu_runner_serve(const mcu_runner_model_t *model, const mcu_runner_port_t *port)
{
    mcu_runner_init(model, port);
    mcu_runner_poll();
}

void mcu_runner_report_fault(uint32_t instruction, uint32_t cause, uint32_t address)
{
    runner_t *const runner = &the_runner;
    if (!runner->in_session) {
        return;
    }
    runner->reply_size = REPLY_HEADER_BYTES;
    set_status(runner, FAULT);
    append_number(runner, 4, instruction);
    append_number(runner, 4, cause);
    append_number(runner, 4, address);
    append_number(runner, 4, mcu_traced_step);
    /* Twice, since the reset that follows may cut off bytes that the UART still holds. */
    send_reply(runner);
    send_reply(runner);
}
