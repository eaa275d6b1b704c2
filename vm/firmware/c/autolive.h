/* Runs a live Auto program inside Cortex-M firmware. Link with libautolive.a. It needs C11.
 *
 * List the functions that cross the boundary, each as (result, name, parameter types):
 *
 *     #define FUNCTIONS(IMPORT, EXPORT, INTERRUPT)    \
 *         IMPORT(void, set_pwm, int32_t, float)       \
 *         EXPORT(uint32_t, report, bool)              \
 *         INTERRUPT(void, on_tick, void)
 *
 *     AUTOLIVE_DECLARE(FUNCTIONS)              in every file that calls or defines them
 *     AUTOLIVE_DEFINE(FUNCTIONS, 32 * 1024)    in one file, with the bytes of RAM that the loader gets
 *
 * The types are bool, int8_t to uint64_t, float and double, and autolive_text for a parameter of an import. There
 * can be eight parameters. Define each import as a plain function. Each export becomes a function that takes a
 * pointer for any result last, and tells whether the program ran it: bool report(bool, uint32_t *).
 *
 * Call autolive_start once, then autolive_poll from the main loop, and put autolive_hard_fault in the vector table.
 */
#ifndef AUTOLIVE_H
#define AUTOLIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* The bytes of the stack below the call to autolive_start that the program may use, the loader's 3 KiB included. */
    uint32_t stack;
    /* Flash that is set aside for `autolive flash`, or zeros. */
    uint32_t store_address;
    uint32_t store_size;
    uint32_t ticks_per_ms;
    /* The time, which never goes back. It is called from interrupt exports too. */
    uint64_t (*ticks)(void);
    /* May be NULL. Called again and again while the program sleeps, with the microseconds that are left. */
    void (*idle)(uint32_t);
    /* May be NULL. Called for a hardware fault that is not the program's. If it returns, the chip is reset. */
    void (*fault)(void);
} autolive_config;

/* It has no zero at its end, and lasts only until the import returns. */
typedef struct {
    const char *bytes;
    uint32_t length;
} autolive_text;

/* Opens for the host, and takes up any stored program. */
void autolive_start(const autolive_config *config);
/* Takes any patch, and then runs the program's set-up or one round of its main loop. Tells whether it has more to do
 * at once; if not, the firmware may wait for an interrupt. */
bool autolive_poll(void);
/* Turns a hardware fault in the program into a trap. */
void autolive_hard_fault(void);

#define AUTOLIVE_DECLARE(LIST)                                                                                        \
    enum { LIST(AUTOLIVE_POSITION, AUTOLIVE_POSITION, AUTOLIVE_POSITION) autolive_function_count };                   \
    LIST(AUTOLIVE_PROTOTYPE, AUTOLIVE_EXPORT, AUTOLIVE_INTERRUPT)

#define AUTOLIVE_DEFINE(LIST, RAM)                                                                                    \
    _Static_assert((RAM) >= 2048, "the loader needs at least 2 KiB of RAM");                                          \
    _Alignas(8) uint8_t AUTOLIVE_CONTROL[RAM];                                                                        \
    LIST(AUTOLIVE_THUNK, AUTOLIVE_NOTHING, AUTOLIVE_NOTHING)                                                          \
    void autolive_start(const autolive_config *config) {                                                              \
        static const autolive_function table[] = {                                                                    \
            LIST(AUTOLIVE_IMPORT_ENTRY, AUTOLIVE_EXPORT_ENTRY, AUTOLIVE_INTERRUPT_ENTRY){NULL, NULL}};                \
        autolive_start_with(config, sizeof AUTOLIVE_CONTROL, table, autolive_function_count);                         \
    }

/* The rest serves the two macros above. */

typedef struct {
    uint32_t words[2];
} autolive_cell;

typedef struct {
    const char *declaration;
    void (*code)(autolive_cell *);
} autolive_function;

void autolive_start_with(const autolive_config *, uint32_t ram_size, const autolive_function *, size_t count);
bool autolive_call(uint32_t position, bool is_interrupt, autolive_cell *);

#define AUTOLIVE_GET(type, from) ((union { autolive_cell cell; type value; }){.cell = (from)}).value
#define AUTOLIVE_PUT(type, from) ((union { autolive_cell cell; type value; }){.value = (from)}).cell

/* Gives its first choice if the type is void, and its second otherwise. Each choice is in brackets. */
#define AUTOLIVE_IF_VOID(type, yes, no) AUTOLIVE_CHOOSE(AUTOLIVE_IS_##type yes, no, )
#define AUTOLIVE_IS_void(...) , (__VA_ARGS__)
#define AUTOLIVE_CHOOSE(...) AUTOLIVE_SECOND(__VA_ARGS__)
#define AUTOLIVE_SECOND(first, second, ...) AUTOLIVE_OPEN second
#define AUTOLIVE_OPEN(...) __VA_ARGS__

/* Applies F to each parameter's type and position. */
#define AUTOLIVE_EACH(F, ...) AUTOLIVE_COUNT(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, )(F, __VA_ARGS__)
#define AUTOLIVE_COUNT(a, b, c, d, e, f, g, h, count, ...) AUTOLIVE_EACH_##count
#define AUTOLIVE_EACH_1(F, a) F(a, 0)
#define AUTOLIVE_EACH_2(F, a, b) AUTOLIVE_EACH_1(F, a) F(b, 1)
#define AUTOLIVE_EACH_3(F, a, b, c) AUTOLIVE_EACH_2(F, a, b) F(c, 2)
#define AUTOLIVE_EACH_4(F, a, b, c, d) AUTOLIVE_EACH_3(F, a, b, c) F(d, 3)
#define AUTOLIVE_EACH_5(F, a, b, c, d, e) AUTOLIVE_EACH_4(F, a, b, c, d) F(e, 4)
#define AUTOLIVE_EACH_6(F, a, b, c, d, e, f) AUTOLIVE_EACH_5(F, a, b, c, d, e) F(f, 5)
#define AUTOLIVE_EACH_7(F, a, b, c, d, e, f, g) AUTOLIVE_EACH_6(F, a, b, c, d, e, f) F(g, 6)
#define AUTOLIVE_EACH_8(F, a, b, c, d, e, f, g, h) AUTOLIVE_EACH_7(F, a, b, c, d, e, f, g) F(h, 7)

/* Takes a list whose items each start with a comma, and gives it without the first, or else `empty`. */
#define AUTOLIVE_LIST(empty, ...) AUTOLIVE_LIST_OF(empty, __VA_ARGS__)
#define AUTOLIVE_LIST_OF(empty, ...)                                                                                  \
    AUTOLIVE_ELEVENTH(__VA_ARGS__, REST, REST, REST, REST, REST, REST, REST, REST, REST, NONE, )(empty, __VA_ARGS__)
#define AUTOLIVE_ELEVENTH(a, b, c, d, e, f, g, h, i, j, which, ...) AUTOLIVE_LIST_##which
#define AUTOLIVE_LIST_REST(empty, nothing, ...) __VA_ARGS__
#define AUTOLIVE_LIST_NONE(empty, nothing) empty

#define AUTOLIVE_NOTHING(...)
#define AUTOLIVE_POSITION(result, name, ...) autolive_position_##name,
#define AUTOLIVE_PROTOTYPE(result, name, ...) result name(__VA_ARGS__);
#define AUTOLIVE_ARGUMENT(type, at) AUTOLIVE_IF_VOID(type, (), (, AUTOLIVE_GET(type, cells[at])))
#define AUTOLIVE_PARAMETER(type, at) AUTOLIVE_IF_VOID(type, (), (, type argument##at))
#define AUTOLIVE_CELL(type, at) AUTOLIVE_IF_VOID(type, (), (AUTOLIVE_PUT(type, argument##at), ))

#define AUTOLIVE_THUNK(result, name, ...)                                                                             \
    static void autolive_import_##name(autolive_cell *cells) {                                                        \
        AUTOLIVE_IF_VOID(result, ((void)cells;), (result value =))                                                    \
        name(AUTOLIVE_LIST(, AUTOLIVE_EACH(AUTOLIVE_ARGUMENT, __VA_ARGS__)));                                         \
        AUTOLIVE_IF_VOID(result, (), (cells[0] = AUTOLIVE_PUT(result, value);))                                       \
    }

#define AUTOLIVE_EXPORT(...) AUTOLIVE_CALLER(false, __VA_ARGS__)
#define AUTOLIVE_INTERRUPT(...) AUTOLIVE_CALLER(true, __VA_ARGS__)
#define AUTOLIVE_CALLER(is_interrupt, result, name, ...)                                                              \
    static inline bool name(AUTOLIVE_LIST(                                                                            \
        void, AUTOLIVE_EACH(AUTOLIVE_PARAMETER, __VA_ARGS__) AUTOLIVE_IF_VOID(result, (), (, result *value)))) {      \
        autolive_cell cells[] = {AUTOLIVE_EACH(AUTOLIVE_CELL, __VA_ARGS__){{0, 0}}};                                  \
        bool has_run = autolive_call(autolive_position_##name, is_interrupt, cells);                                  \
        AUTOLIVE_IF_VOID(result, (), (if (has_run) *value = AUTOLIVE_GET(result, cells[0]);))                         \
        return has_run;                                                                                               \
    }

#define AUTOLIVE_IMPORT_ENTRY(result, name, ...) {"import;" #name ";" #result ";" #__VA_ARGS__, autolive_import_##name},
#define AUTOLIVE_EXPORT_ENTRY(result, name, ...) {"export;" #name ";" #result ";" #__VA_ARGS__, NULL},
#define AUTOLIVE_INTERRUPT_ENTRY(result, name, ...) {"interrupt;" #name ";" #result ";" #__VA_ARGS__, NULL},

#endif
