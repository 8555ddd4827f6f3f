/* As much of Arduino's API as the sketches use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INPUT 0
#define OUTPUT 1

struct SerialPort {
    void begin(unsigned long baud);
    int read();
    size_t write(const uint8_t *data, size_t size);
    void print(const char *text);
    void print(unsigned long number);
    void println(const char *text);
};

extern SerialPort Serial;

void setup();
void loop();

inline void yield() {}
inline void delay(unsigned long) {}
inline void delayMicroseconds(unsigned) {}
inline unsigned long micros() { return 0; }
