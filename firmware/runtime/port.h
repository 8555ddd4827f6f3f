/* All that depends on the compiler, and the hooks that a project may define for itself.
 *
 * The code is C99 and assumes what every compiler for these cores does: two's complement,
 * little-endian memory, arithmetic right shifts, and wrapping conversions to signed types.
 */
#ifndef MCU_PORT_H
#define MCU_PORT_H

#include <float.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if INT_MAX < 2147483647
#error "This code needs an int of 32 bits, which 8-bit and 16-bit cores such as AVR lack."
#endif

/* The kernels rely on infinities, NaN and the order of their sums. */
#if MCU_USES_FLOAT &&                                                                              \
    (defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||    \
     (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__))
#error "This model computes in float. Compile this file with -fno-fast-math after other flags."
#endif

/* Compilers fuse a multiply with an add unless told not to, which changes both the rounding and the
 * time. With this, a project's own build computes as the one that mcutool tests and profiles. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#if __clang_major__ >= 13
#pragma clang fp reassociate(off)
#endif
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif

/* Checks kernels' preconditions. The compiler has already proved them, so it is off by default. */
#ifndef MCU_ASSERT
#define MCU_ASSERT(condition) ((void)sizeof(condition))
#endif

/* A project may name linker sections, as in -DMCU_CODE_SECTION='".ramfunc"'. */
#define MCU_SECTION(name) __attribute__((section(name)))
#ifdef MCU_WEIGHTS_SECTION
#define MCU_WEIGHTS MCU_SECTION(MCU_WEIGHTS_SECTION)
#else
#define MCU_WEIGHTS
#endif
#ifdef MCU_CODE_SECTION
#define MCU_CODE MCU_SECTION(MCU_CODE_SECTION)
#else
#define MCU_CODE
#endif

#if defined(__GNUC__)
/* Always inlined, so that constant arguments such as element types select code at compile time. */
#define MCU_INLINE static inline __attribute__((always_inline, unused))
/* One shared copy, if any kernel uses it. */
#define MCU_HELPER static MCU_CODE __attribute__((noinline, unused))
#define MCU_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define MCU_RARELY(condition) (__builtin_expect((condition), 0) != 0)
#define MCU_INFINITY __builtin_inff()
#define MCU_NAN __builtin_nanf("")
#else
#define MCU_INLINE static inline
#define MCU_HELPER static inline
#define MCU_ALIGNED(bytes) _Alignas(bytes)
#define MCU_RARELY(condition) (condition)
#define MCU_INFINITY (1.0f / 0.0f)
#define MCU_NAN (0.0f / 0.0f)
#endif

/* For the body of a loop that is written out many times. A build that folds no constants, as for
 * debugging, would otherwise keep every branch of every copy. */
#if defined(__OPTIMIZE__) && !defined(__NO_INLINE__) && !defined(__SANITIZE_ADDRESS__)
#define MCU_UNROLLED MCU_INLINE
#else
#define MCU_UNROLLED MCU_HELPER
#endif

/* Only bytes may alias every type in standard C, so other compilers move nothing wider. */
#if defined(__GNUC__)
typedef uint16_t __attribute__((may_alias)) mcu_any_half_t;
typedef uint32_t __attribute__((may_alias)) mcu_any_word_t;
#else
typedef uint8_t mcu_any_half_t;
typedef uint8_t mcu_any_word_t;
#endif

#endif
