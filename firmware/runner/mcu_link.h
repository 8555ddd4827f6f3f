/* The link layer: requests, replies, sequence numbers and retries. See docs/protocol.md in mcutool.
 */
#ifndef MCU_LINK_H
#define MCU_LINK_H

#include <stdbool.h>

#include "mcu_frame.h"
#include "mcu_runner.h"

#define MCU_LINK_REQUEST_HEADER_BYTES 5u /* command, sequence */
#define MCU_LINK_REPLY_HEADER_BYTES 6u   /* command with the reply flag, sequence, status */
#define MCU_LINK_REPLY_BODY_BYTES (MCU_FRAME_PACKET_BYTES - MCU_LINK_REPLY_HEADER_BYTES)

enum {
    MCU_COMMAND_HELLO = 1,
    MCU_COMMAND_RESET = 2,
    MCU_COMMAND_WRITE = 3,
    MCU_COMMAND_INVOKE = 4,
    MCU_COMMAND_READ = 5,
    MCU_COMMAND_TIME_STEPS = 6,
    MCU_COMMAND_TRACE = 7,
    MCU_COMMAND_DEBUG = 8,
    MCU_COMMAND_CHECK = 9,
    MCU_COMMAND_PEEK = 10,
    MCU_COMMAND_FINISH = 11,
    MCU_COMMAND_STACK = 12,
    MCU_COMMAND_STORE = 13,
    MCU_COMMAND_LOAD = 14
};

typedef enum {
    MCU_REPLY_DONE = 0,
    MCU_REPLY_RUNNING = 1,
    MCU_REPLY_NO_SESSION = 2,
    MCU_REPLY_BAD_REQUEST = 3,
    MCU_REPLY_BROKEN_GUARD = 4,
    MCU_REPLY_FAULT = 5
} mcu_reply_status_t;

typedef struct {
    mcu_runner_port_t port;
    mcu_frame_decoder_t decoder; /* Holds the latest request, until the next is received. */
    /* The latest reply, kept to answer a retry without executing the request again. */
    size_t reply_size;
    uint8_t reply[MCU_FRAME_PACKET_BYTES];
    uint8_t request_size; /* Of the latest request's body. */
    bool in_session;
} mcu_link_t;

void mcu_link_init(mcu_link_t *link, const mcu_runner_port_t *port);

/* Reads until a new request is complete, or returns false once the port has no byte. It answers
 * retries and out-of-sequence requests itself. */
bool mcu_link_receive(mcu_link_t *link);

static inline uint8_t mcu_link_command(const mcu_link_t *link)
{
    return link->decoder.bytes[0];
}

static inline const uint8_t *mcu_link_body(const mcu_link_t *link)
{
    return link->decoder.bytes + MCU_LINK_REQUEST_HEADER_BYTES;
}

/* Starts an empty reply to the latest request, in place of the previous reply. */
void mcu_link_begin_reply(mcu_link_t *link);

/* Whether the current reply is to a request with this command. */
bool mcu_link_is_reply_to(const mcu_link_t *link, uint8_t command);

static inline void mcu_link_discard_reply_body(mcu_link_t *link)
{
    link->reply_size = MCU_LINK_REPLY_HEADER_BYTES;
}

/* These add to the reply's body, which the caller keeps within MCU_LINK_REPLY_BODY_BYTES. */
void mcu_link_append(mcu_link_t *link, const uint8_t *bytes, size_t size);
void mcu_link_append_number(mcu_link_t *link, size_t size, uint32_t value);

void mcu_link_send_reply(mcu_link_t *link, mcu_reply_status_t status);

#endif
