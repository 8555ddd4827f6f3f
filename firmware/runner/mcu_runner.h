/* Serves one model over a byte stream. See docs/protocol.md in mcutool. */
#ifndef MCU_RUNNER_H
#define MCU_RUNNER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MCU_RUNNER_ID_BYTES 8u

/* On each side of the arena, and a multiple of its alignment. AddressSanitizer has guards of its
 * own, which catch reads too. */
#ifdef __SANITIZE_ADDRESS__
#define MCU_RUNNER_GUARD_BYTES 0
#else
#define MCU_RUNNER_GUARD_BYTES 32
#endif

/* All that the runner needs from the machine. */
typedef struct {
    int (*read)(void); /* The next byte, or a negative number if there is none. It may wait. */
    void (*write)(const uint8_t *data, size_t size); /* Sends all: 64 bytes at most. */
    uint32_t (*cycles)(void);    /* A free-running count of core cycles. May be NULL. */
    uint32_t (*stack_use)(void); /* The most bytes in use since its last call. May be NULL. */
    /* Stores part of a blob of `total` bytes in a slot that is aligned to 16. Parts come in order,
     * in whole words. Returns the slot, or NULL if it has no room. May be NULL. */
    const void *(*store)(size_t total, size_t offset, const uint8_t *data, size_t size);
} mcu_runner_port_t;

/* Called with the number of each step before it runs, and with one past the last at the end. */
typedef void mcu_runner_observer_t(void *user, int step);

/* A generated library's API, as function pointers that do not depend on its name. */
typedef struct {
    uint8_t source_id[MCU_RUNNER_ID_BYTES];
    uint8_t build_id[MCU_RUNNER_ID_BYTES]; /* Zeros, unless mcutool compiled it. */
    uint8_t *arena;                        /* Between its guards. */
    size_t arena_bytes;
    uint32_t input_count;
    uint32_t output_count;
    const uint32_t *input_bytes;
    const uint32_t *output_bytes;
    int (*init)(void);
    void (*reset)(void);
    int (*invoke)(void);
    int (*invoke_observed)(mcu_runner_observer_t *observer, void *user); /* May be NULL. */
    void *(*input)(int index);
    const void *(*output)(int index);
    int (*load_weights)(const void *blob, size_t bytes); /* NULL unless it is updatable. */
} mcu_runner_model_t;

/* The model of this build, defined in the generated mcu_binding.c. */
extern const mcu_runner_model_t mcu_runner_model;

/* Initialises the model, and keeps a copy of `port`. A program serves one model at a time. */
void mcu_runner_init(const mcu_runner_model_t *model, const mcu_runner_port_t *port);

/* After init, answers requests until port->read has no byte. One of them may be an inference.
 * While `mcutool test` checks its layers, this calls port->read until it has ended, so read must
 * not depend on your main loop: let it call your USB stack's task, if that needs polling. */
void mcu_runner_poll(void);

/* Calls init and then poll. With a read function that blocks, it is the whole main loop. */
void mcu_runner_serve(const mcu_runner_model_t *model, const mcu_runner_port_t *port);

/* For a fault handler in which port->write works, and which then resets the chip. `instruction` is
 * the stacked PC, `cause` is CFSR, and `address` is BFAR. Each is 0 if it is not known. On RISC-V
 * they are mepc, the bits of CFSR that mean what mcause does, and mtval. */
void mcu_runner_report_fault(uint32_t instruction, uint32_t cause, uint32_t address);

#ifdef __cplusplus
}
#endif

#endif
