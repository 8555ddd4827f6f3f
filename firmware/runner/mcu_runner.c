/* The runner's commands. mcu_link.c carries them, and mcu_debug.c serves a halted inference. */
#include "mcu_runner.h"

#include "mcu_debug.h"
#include "mcu_guard.h"
#include "mcu_link.h"
#include "mcu_stopwatch.h"

#define PROTOCOL_VERSION 1u
#define LOCATION_BYTES 6u /* tensor index, offset */
#define PART_BYTES 8u     /* a blob's size, offset */

typedef struct {
    mcu_link_t link;
    const mcu_runner_model_t *model;
    const void *slot; /* Where a blob has been stored, if one has. */
    int init_status;
    uint8_t debugged_status; /* The model's, from the latest inference that DEBUG began. */
} runner_t;

typedef struct {
    uint32_t tensor;
    uint32_t offset;
} location_t;

/* Static, so that it outlives a poll, and a fault handler finds it whatever became of the stack. */
static runner_t the_runner;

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

/* The model goes back to the weights that are linked in, which its ids stand for. */
static void leave_slot(runner_t *runner)
{
    if (runner->slot) {
        runner->slot = NULL;
        runner->init_status = runner->model->init();
    }
}

static mcu_reply_status_t hello(runner_t *runner)
{
    mcu_link_t *const link = &runner->link;

    leave_slot(runner);
    link->in_session = true;
    mcu_link_append_number(link, 1, PROTOCOL_VERSION);
    mcu_link_append(link, runner->model->source_id, MCU_RUNNER_ID_BYTES);
    mcu_link_append(link, runner->model->build_id, MCU_RUNNER_ID_BYTES);
    mcu_link_append_number(link, 1, (uint32_t)runner->init_status);
    return MCU_REPLY_DONE;
}

static mcu_reply_status_t write_input(const mcu_link_t *link, const mcu_runner_model_t *model)
{
    const uint8_t *const body = mcu_link_body(link);
    if (link->request_size < LOCATION_BYTES) {
        return MCU_REPLY_BAD_REQUEST;
    }
    const location_t at = get_location(body);
    const size_t size = link->request_size - LOCATION_BYTES;
    if (!is_inside(at, size, model->input_bytes, model->input_count)) {
        return MCU_REPLY_BAD_REQUEST;
    }
    uint8_t *const input = (uint8_t *)model->input((int)at.tensor) + at.offset;
    for (size_t i = 0; i < size; i++) {
        input[i] = body[LOCATION_BYTES + i];
    }
    return MCU_REPLY_DONE;
}

static mcu_reply_status_t read_output(mcu_link_t *link, const mcu_runner_model_t *model)
{
    const uint8_t *const body = mcu_link_body(link);
    if (link->request_size != LOCATION_BYTES + 1u) {
        return MCU_REPLY_BAD_REQUEST;
    }
    const location_t at = get_location(body);
    const size_t size = body[LOCATION_BYTES];
    if (size > MCU_LINK_REPLY_BODY_BYTES ||
        !is_inside(at, size, model->output_bytes, model->output_count)) {
        return MCU_REPLY_BAD_REQUEST;
    }
    mcu_link_append(link, (const uint8_t *)model->output((int)at.tensor) + at.offset, size);
    return MCU_REPLY_DONE;
}

static mcu_reply_status_t store(runner_t *runner)
{
    mcu_link_t *const link = &runner->link;
    const uint8_t *const body = mcu_link_body(link);
    if (link->request_size < PART_BYTES || !runner->model->load_weights) {
        return MCU_REPLY_BAD_REQUEST;
    }
    const uint32_t total = mcu_frame_get(body, 4), offset = mcu_frame_get(body + 4, 4);
    const size_t size = link->request_size - PART_BYTES;
    if (offset > total || size > total - offset || (offset | size) % 4u != 0) {
        return MCU_REPLY_BAD_REQUEST;
    }
    if (offset == 0) {
        leave_slot(runner);
    }
    const void *const slot =
        link->port.store ? link->port.store(total, offset, body + PART_BYTES, size) : NULL;
    runner->slot = slot ? slot : runner->slot;
    mcu_link_append_number(link, 1, slot != NULL);
    return MCU_REPLY_DONE;
}

static mcu_reply_status_t load(runner_t *runner)
{
    mcu_link_t *const link = &runner->link;
    if (link->request_size != 4 || !runner->slot) {
        return MCU_REPLY_BAD_REQUEST;
    }
    const size_t total = mcu_frame_get(mcu_link_body(link), 4);
    /* An empty part tells whether the slot is that large. */
    if (!link->port.store(total, total, mcu_link_body(link), 0)) {
        return MCU_REPLY_BAD_REQUEST;
    }
    mcu_link_append_number(link, 1, (uint32_t)runner->model->load_weights(runner->slot, total));
    return MCU_REPLY_DONE;
}

/* The status of the reply to any command that ran the model. */
static mcu_reply_status_t check_guards(mcu_link_t *link, const mcu_runner_model_t *model)
{
    if (mcu_guard_is_intact(model)) {
        return MCU_REPLY_DONE;
    }
    mcu_link_discard_reply_body(link);
    return MCU_REPLY_BROKEN_GUARD;
}

/* The runner reads nothing while the model runs, so each inference is acknowledged first. */
static mcu_reply_status_t invoke(mcu_link_t *link, const mcu_runner_model_t *model)
{
    uint32_t (*const cycles)(void) = link->port.cycles;

    mcu_link_send_reply(link, MCU_REPLY_RUNNING);
    const uint32_t start = cycles ? cycles() : 0;
    const int model_status = model->invoke();
    const uint32_t stop = cycles ? cycles() : 0;

    mcu_link_append_number(link, 1, (uint32_t)model_status);
    if (cycles) {
        mcu_link_append_number(link, 4, stop - start);
    }
    return check_guards(link, model);
}

static mcu_reply_status_t time_steps(mcu_link_t *link, const mcu_runner_model_t *model)
{
    mcu_stopwatch_t watch;
    if (link->request_size != 4 || !link->port.cycles || !model->invoke_observed) {
        return MCU_REPLY_BAD_REQUEST;
    }
    mcu_link_send_reply(link, MCU_REPLY_RUNNING);
    mcu_stopwatch_init(&watch, link->port.cycles, mcu_frame_get(mcu_link_body(link), 4));
    mcu_link_append_number(link, 1, (uint32_t)model->invoke_observed(mcu_stopwatch_lap, &watch));
    for (size_t i = 0; i < MCU_STOPWATCH_STEPS; i++) {
        mcu_link_append_number(link, 4, watch.totals[i]);
    }
    return check_guards(link, model);
}

/* The host asks for this only after a fault, so an ordinary inference pays nothing for it. */
static mcu_reply_status_t trace(mcu_link_t *link, const mcu_runner_model_t *model)
{
    if (!model->invoke_observed) {
        return MCU_REPLY_BAD_REQUEST;
    }
    mcu_link_send_reply(link, MCU_REPLY_RUNNING);
    mcu_link_append_number(link, 1, (uint32_t)mcu_debug_trace(model));
    return check_guards(link, model);
}

static mcu_reply_status_t finish(runner_t *runner)
{
    mcu_link_append_number(&runner->link, 1, runner->debugged_status);
    return check_guards(&runner->link, runner->model);
}

/* Returns the status for whichever later request let the inference end. */
static mcu_reply_status_t debug(runner_t *runner)
{
    if (!runner->model->invoke_observed) {
        return MCU_REPLY_BAD_REQUEST;
    }
    runner->debugged_status = (uint8_t)mcu_debug_invoke(&runner->link, runner->model);
    const bool is_finish = mcu_link_is_reply_to(&runner->link, MCU_COMMAND_FINISH);
    return is_finish ? finish(runner) : MCU_REPLY_DONE;
}

static mcu_reply_status_t execute(runner_t *runner)
{
    mcu_link_t *const link = &runner->link;
    const mcu_runner_model_t *const model = runner->model;

    if (mcu_link_command(link) == MCU_COMMAND_HELLO) {
        return hello(runner);
    }
    if (runner->init_status != 0) {
        return MCU_REPLY_BAD_REQUEST;
    }
    switch (mcu_link_command(link)) {
    case MCU_COMMAND_RESET:
        model->reset();
        return MCU_REPLY_DONE;
    case MCU_COMMAND_WRITE:
        return write_input(link, model);
    case MCU_COMMAND_INVOKE:
        return invoke(link, model);
    case MCU_COMMAND_READ:
        return read_output(link, model);
    case MCU_COMMAND_TIME_STEPS:
        return time_steps(link, model);
    case MCU_COMMAND_TRACE:
        return trace(link, model);
    case MCU_COMMAND_DEBUG:
        return debug(runner);
    case MCU_COMMAND_CHECK: /* No inference is halted, so no breakpoint can be hit. */
        mcu_debug_append_result(link, 0, true);
        return MCU_REPLY_DONE;
    case MCU_COMMAND_FINISH:
        return finish(runner);
    case MCU_COMMAND_STORE:
        return store(runner);
    case MCU_COMMAND_LOAD:
        return load(runner);
    case MCU_COMMAND_STACK:
        if (link->port.stack_use) {
            mcu_link_append_number(link, 4, link->port.stack_use());
        }
        return MCU_REPLY_DONE;
    default:
        return MCU_REPLY_BAD_REQUEST;
    }
}

void mcu_runner_init(const mcu_runner_model_t *model, const mcu_runner_port_t *port)
{
    the_runner.model = model;
    the_runner.slot = NULL;
    mcu_link_init(&the_runner.link, port);
    mcu_guard_init(model);
    the_runner.init_status = model->init();
}

void mcu_runner_poll(void)
{
    mcu_link_t *const link = &the_runner.link;

    while (mcu_link_receive(link)) {
        mcu_link_begin_reply(link);
        mcu_link_send_reply(link, execute(&the_runner));
    }
}

void mcu_runner_serve(const mcu_runner_model_t *model, const mcu_runner_port_t *port)
{
    mcu_runner_init(model, port);
    mcu_runner_poll();
}

void mcu_runner_report_fault(uint32_t instruction, uint32_t cause, uint32_t address)
{
    mcu_link_t *const link = &the_runner.link;
    if (!link->in_session) {
        return;
    }
    mcu_link_discard_reply_body(link);
    mcu_link_append_number(link, 4, instruction);
    mcu_link_append_number(link, 4, cause);
    mcu_link_append_number(link, 4, address);
    mcu_link_append_number(link, 4, mcu_traced_step);
    /* Twice, since the reset that follows may cut off bytes that the UART still holds. */
    mcu_link_send_reply(link, MCU_REPLY_FAULT);
    mcu_link_send_reply(link, MCU_REPLY_FAULT);
}
