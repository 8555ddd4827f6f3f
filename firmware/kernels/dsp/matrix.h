/* What the recurrent kernels share of matrix.inc. */
#ifndef MCU_DSP_MATRIX_H
#define MCU_DSP_MATRIX_H

#include "../element.h"

/* Writes a vector to one lane of a tile. */
typedef void mcu_vector_widen_t(uint32_t *lane, const void *vector);

#endif
