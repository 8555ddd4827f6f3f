/* Asks the caller for some rows of the input, in a model that was generated with --row-input. */
#ifndef MCU_READ_ROWS_H
#define MCU_READ_ROWS_H

#include "user_status.h"

typedef struct {
    int (*read)(void *user, int first_row, int row_count, void *rows);
    void *user;
} mcu_row_reader_t;

MCU_INLINE mcu_status_t mcu_read_rows(const mcu_read_rows_t *p, mcu_context_t *context)
{
    const mcu_row_reader_t *const reader = mcu_input(context, p->input);
    uint8_t *const held = mcu_output(context, p->output);
    const int32_t first = context->first_row;
    const int32_t end = context->end_row < p->rows ? context->end_row : p->rows;

    return mcu_user_status(reader->read(reader->user, (int)first, (int)(end - first),
                                        held + first % p->rows_held * p->row_bytes));
}

#endif
