/* Turns what a function of the user's returned into the status of the inference. */
#ifndef MCU_USER_STATUS_H
#define MCU_USER_STATUS_H

#include "../runtime/interpreter.h"

MCU_INLINE mcu_status_t mcu_user_status(int status)
{
    if (status == 0) {
        return MCU_STATUS_OK;
    }
    /* A status is one byte, both under short enums and on the serial line. */
    return (mcu_status_t)(MCU_STATUS_USER_FUNCTION + (status > 0 && status < 128 ? status : 0));
}

#endif
