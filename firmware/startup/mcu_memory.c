/* The memory functions that compilers call even in freestanding code. With these, most images need
 * no library at all. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias, aligned(1))) unaligned_word_t;

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);

static void copy_upwards(uint8_t *to, const uint8_t *from, size_t size)
{
    for (; size >= 4; size -= 4, to += 4, from += 4) {
        *(unaligned_word_t *)to = *(const unaligned_word_t *)from;
    }
    while (size-- > 0) {
        *to++ = *from++;
    }
}

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    copy_upwards(to, from, size);
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size) {
        copy_upwards(to, from, size);
    } else {
        while (size-- > 0) {
            ((uint8_t *)to)[size] = ((const uint8_t *)from)[size];
        }
    }
    return to;
}

void *memset(void *to, int value, size_t size)
{
    uint8_t *next = to;
    for (; size >= 4; size -= 4, next += 4) {
        *(unaligned_word_t *)next = (uint8_t)value * 0x01010101u;
    }
    while (size-- > 0) {
        *next++ = (uint8_t)value;
    }
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const int difference = ((const uint8_t *)left)[i] - ((const uint8_t *)right)[i];
        if (difference != 0) {
            return difference;
        }
    }
    return 0;
}

/* The Arm run-time ABI's names for the same. A suffix promises that much alignment. */
#define DEFINE_AEABI_FUNCTIONS(suffix)                                                             \
    void __aeabi_memcpy##suffix(void *to, const void *from, size_t size);                          \
    void __aeabi_memmove##suffix(void *to, const void *from, size_t size);                         \
    void __aeabi_memset##suffix(void *to, size_t size, int value);                                 \
    void __aeabi_memclr##suffix(void *to, size_t size);                                            \
    void __aeabi_memcpy##suffix(void *to, const void *from, size_t size)                           \
    {                                                                                              \
        memcpy(to, from, size);                                                                    \
    }                                                                                              \
    void __aeabi_memmove##suffix(void *to, const void *from, size_t size)                          \
    {                                                                                              \
        memmove(to, from, size);                                                                   \
    }                                                                                              \
    void __aeabi_memset##suffix(void *to, size_t size, int value)                                  \
    {                                                                                              \
        memset(to, value, size);                                                                   \
    }                                                                                              \
    void __aeabi_memclr##suffix(void *to, size_t size)                                             \
    {                                                                                              \
        memset(to, 0, size);                                                                       \
    }

DEFINE_AEABI_FUNCTIONS()
DEFINE_AEABI_FUNCTIONS(4)
DEFINE_AEABI_FUNCTIONS(8)
