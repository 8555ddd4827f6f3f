#include "mcu_debug.h"

#include "mcu_digest.h"

/* The fields of a breakpoint, by their offsets. */
enum {
    BREAKPOINT_STEP = 0,
    BREAKPOINT_POSITION = 2,
    BREAKPOINT_SIZE = 6,
    BREAKPOINT_SCALE = 8,
    BREAKPOINT_DIGEST = 9,
    BREAKPOINT_BYTES = 13
};
#define SAME_CALL                                                                                  \
    0x8000u           /* In the size: check again where the inference stands, without running. */
#define PEEK_BYTES 5u /* position, size */

typedef struct {
    mcu_link_t *link;
    const mcu_runner_model_t *model;
    size_t breakpoints; /* In the pending CHECK, which stays in the link's decoder. 0 if none. */
    size_t passed;
    bool is_detached; /* The inference runs to its end without halting again. */
} debugger_t;

volatile uint32_t mcu_traced_step;

static void record_step(void *user, int step)
{
    (void)user;
    mcu_traced_step = (uint32_t)step + 1u;
}

/* Positions count through the arena and then each output. NULL unless one of those holds it all. */
static const uint8_t *locate(const mcu_runner_model_t *model, size_t position, size_t size)
{
    const uint8_t *bytes = model->arena;
    size_t count = model->arena_bytes;

    for (uint32_t i = 0; position >= count && i < model->output_count; i++) {
        position -= count;
        bytes = model->output((int)i);
        count = model->output_bytes[i];
    }
    return position < count && size <= count - position ? bytes + position : NULL;
}

static bool is_hit(const uint8_t *breakpoint, bool has_just_stepped)
{
    const uint32_t ended_step = (mcu_traced_step - 1u) & 0xFFFFu;
    return (mcu_frame_get(breakpoint + BREAKPOINT_SIZE, 2) & SAME_CALL) ||
           (has_just_stepped && mcu_frame_get(breakpoint + BREAKPOINT_STEP, 2) == ended_step);
}

static bool has_expected_digest(const mcu_runner_model_t *model, const uint8_t *breakpoint)
{
    const size_t size = mcu_frame_get(breakpoint + BREAKPOINT_SIZE, 2) & ~SAME_CALL;
    const uint8_t *const bytes =
        locate(model, mcu_frame_get(breakpoint + BREAKPOINT_POSITION, 4), size);
    return bytes && mcu_digest_matches(bytes, size, breakpoint[BREAKPOINT_SCALE],
                                       mcu_frame_get(breakpoint + BREAKPOINT_DIGEST, 4));
}

/* Answers the pending CHECK, or returns false if its next breakpoint is at a later step. */
static bool check_breakpoints(debugger_t *debugger, bool has_just_stepped)
{
    for (; debugger->passed < debugger->breakpoints; debugger->passed++) {
        const uint8_t *const breakpoint =
            mcu_link_body(debugger->link) + debugger->passed * BREAKPOINT_BYTES;
        if (!is_hit(breakpoint, has_just_stepped)) {
            return false;
        }
        if (!has_expected_digest(debugger->model, breakpoint)) {
            break;
        }
        has_just_stepped = false;
    }
    debugger->breakpoints = 0;
    mcu_debug_append_result(debugger->link, debugger->passed, false);
    mcu_link_send_reply(debugger->link, MCU_REPLY_DONE);
    return true;
}

static mcu_reply_status_t set_breakpoints(debugger_t *debugger)
{
    const size_t size = debugger->link->request_size;
    size_t count = 1;

    while (count * BREAKPOINT_BYTES < size) { /* A Cortex-M0 cannot divide. */
        count++;
    }
    if (count * BREAKPOINT_BYTES != size) {
        return MCU_REPLY_BAD_REQUEST;
    }
    debugger->breakpoints = count;
    debugger->passed = 0;
    return MCU_REPLY_RUNNING;
}

static mcu_reply_status_t peek(const debugger_t *debugger)
{
    const uint8_t *const body = mcu_link_body(debugger->link);
    if (debugger->link->request_size != PEEK_BYTES) {
        return MCU_REPLY_BAD_REQUEST;
    }
    const size_t size = body[4];
    const uint8_t *const bytes = locate(debugger->model, mcu_frame_get(body, 4), size);
    if (!bytes || size > MCU_LINK_REPLY_BODY_BYTES) {
        return MCU_REPLY_BAD_REQUEST;
    }
    mcu_link_append(debugger->link, bytes, size);
    return MCU_REPLY_DONE;
}

static void serve_request(debugger_t *debugger)
{
    mcu_link_t *const link = debugger->link;
    mcu_reply_status_t status = MCU_REPLY_RUNNING;

    while (!mcu_link_receive(link)) {
    }
    const uint8_t command = mcu_link_command(link);
    debugger->is_detached = command != MCU_COMMAND_CHECK && command != MCU_COMMAND_PEEK;
    if (debugger->is_detached && command != MCU_COMMAND_FINISH) {
        /* Any other request only detaches, and is executed when it is retried. A late copy of HELLO
         * is never retried, so it ends the session: the host must learn that it lost control. */
        link->in_session = command != MCU_COMMAND_HELLO;
        return;
    }
    mcu_link_begin_reply(link);
    if (command == MCU_COMMAND_CHECK) {
        status = set_breakpoints(debugger);
    } else if (command == MCU_COMMAND_PEEK) {
        status = peek(debugger);
    }
    mcu_link_send_reply(link, status);
}

/* The model's observer. It halts the inference, by serving the host, until it may run on. */
static void before_step(void *user, int step)
{
    debugger_t *const debugger = user;
    bool has_just_stepped = mcu_traced_step != 0;

    if (!has_just_stepped) {
        mcu_link_send_reply(debugger->link, MCU_REPLY_DONE); /* Answers DEBUG. */
    }
    while (!debugger->is_detached &&
           (debugger->breakpoints == 0 || check_breakpoints(debugger, has_just_stepped))) {
        serve_request(debugger);
        has_just_stepped = false;
    }
    record_step(NULL, step);
}

int mcu_debug_trace(const mcu_runner_model_t *model)
{
    const int status = model->invoke_observed(record_step, NULL);
    mcu_traced_step = 0;
    return status;
}

int mcu_debug_invoke(mcu_link_t *link, const mcu_runner_model_t *model)
{
    debugger_t debugger = {.link = link, .model = model};
    const int status = model->invoke_observed(before_step, &debugger);

    mcu_traced_step = 0;
    if (debugger.breakpoints > 0) {
        mcu_debug_append_result(link, debugger.passed, true);
    }
    return status;
}

void mcu_debug_append_result(mcu_link_t *link, size_t breakpoints_passed, bool has_ended)
{
    mcu_link_append_number(link, 1, (uint32_t)breakpoints_passed);
    mcu_link_append_number(link, 1, has_ended);
}
