#include "Arduino.h"

#define UART ((volatile uint32_t *)0x40004000)

SerialPort Serial;

static void put(uint8_t byte)
{
    while (UART[1] & 1) {}
    UART[0] = byte;
}

void SerialPort::begin(unsigned long baud)
{
    UART[4] = 25000000 / baud;
    UART[2] = 3;
}

int SerialPort::read() { return UART[1] & 2 ? (int)(UART[0] & 0xFF) : -1; }

/* Like a USB port whose buffer is nearly full, it takes only a few bytes. */
size_t SerialPort::write(const uint8_t *data, size_t size)
{
    size_t sent = 0;
    for (; sent < size && sent < 7; sent++) { put(data[sent]); }
    return sent;
}

void SerialPort::print(const char *text)
{
    while (*text) { put(*text++); }
}

void SerialPort::print(unsigned long number)
{
    if (number >= 10) { print(number / 10); }
    put('0' + number % 10);
}

void SerialPort::println(const char *text)
{
    print(text);
    print("\r\n");
}

int main()
{
    for (setup();;) { loop(); }
}
