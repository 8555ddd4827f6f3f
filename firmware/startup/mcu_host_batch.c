/* Runs samples on a desktop computer, as fast as standard input delivers them.
 *
 * A request is a byte that is 1 to reset the model first, and then every input. A reply is the
 * status in a byte, and then every output. The program ends with its input. */
#include <stdio.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "mcu_guard.h"

static int fail(const char *cause)
{
    fputs(cause, stderr);
    return 1;
}

int main(void)
{
    const mcu_runner_model_t *model = &mcu_runner_model;
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    mcu_guard_init(model);
    if (model->init() != 0) {
        return fail("The model's init function failed.");
    }
    for (int is_fresh; (is_fresh = getchar()) != EOF;) {
        if (is_fresh) {
            model->reset();
        }
        for (uint32_t i = 0; i < model->input_count; i++) {
            const size_t size = model->input_bytes[i];
            if (size > 0 && fread(model->input((int)i), size, 1, stdin) != 1) {
                return fail("A sample was cut short.");
            }
        }
        putchar(model->invoke());
        if (!mcu_guard_is_intact(model)) {
            return fail("The model wrote outside its arena.");
        }
        for (uint32_t i = 0; i < model->output_count; i++) {
            if (model->output_bytes[i] > 0) {
                fwrite(model->output((int)i), model->output_bytes[i], 1, stdout);
            }
        }
        fflush(stdout);
    }
    return 0;
}
