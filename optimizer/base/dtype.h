/* Element types, numbered as in TensorProto.DataType. */
#ifndef OPTIMIZER_BASE_DTYPE_H
#define OPTIMIZER_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

/* Name, label, bits per element (0 where that varies). */
#define DTYPE_TABLE(X)                                                                             \
    X(DTYPE_UNKNOWN, "unknown", 0)                                                                 \
    X(DTYPE_F32, "float32", 32)                                                                    \
    X(DTYPE_U8, "uint8", 8)                                                                        \
    X(DTYPE_I8, "int8", 8)                                                                         \
    X(DTYPE_U16, "uint16", 16)                                                                     \
    X(DTYPE_I16, "int16", 16)                                                                      \
    X(DTYPE_I32, "int32", 32)                                                                      \
    X(DTYPE_I64, "int64", 64)                                                                      \
    X(DTYPE_STRING, "string", 0)                                                                   \
    X(DTYPE_BOOL, "bool", 8)                                                                       \
    X(DTYPE_F16, "float16", 16)                                                                    \
    X(DTYPE_F64, "float64", 64)                                                                    \
    X(DTYPE_U32, "uint32", 32)                                                                     \
    X(DTYPE_U64, "uint64", 64)                                                                     \
    X(DTYPE_C64, "complex64", 64)                                                                  \
    X(DTYPE_C128, "complex128", 128)                                                               \
    X(DTYPE_BF16, "bfloat16", 16)                                                                  \
    X(DTYPE_F8E4M3FN, "float8e4m3fn", 8)                                                           \
    X(DTYPE_F8E4M3FNUZ, "float8e4m3fnuz", 8)                                                       \
    X(DTYPE_F8E5M2, "float8e5m2", 8)                                                               \
    X(DTYPE_F8E5M2FNUZ, "float8e5m2fnuz", 8)                                                       \
    X(DTYPE_U4, "uint4", 4)                                                                        \
    X(DTYPE_I4, "int4", 4)                                                                         \
    X(DTYPE_F4E2M1, "float4e2m1", 4)                                                               \
    X(DTYPE_F8E8M0, "float8e8m0", 8)                                                               \
    X(DTYPE_U2, "uint2", 2)                                                                        \
    X(DTYPE_I2, "int2", 2)                                                                         \
    X(DTYPE_F6E2M3, "float6e2m3", 6)                                                               \
    X(DTYPE_F6E3M2, "float6e3m2", 6)

enum dtype {
#define X(name, label, bits) name,
    DTYPE_TABLE(X)
#undef X
        DTYPE_COUNT
};

/* A number from a file. Types newer than the table are DTYPE_UNKNOWN. */
enum dtype dtype_from_code(int64_t code);
const char *dtype_name(enum dtype dtype);
unsigned dtype_bits(enum dtype dtype);

/* The types that we can compute in: four floats, and bool with the integers that int64 holds. */
bool dtype_is_float(enum dtype dtype);
bool dtype_is_integer(enum dtype dtype);

/* The largest finite value, and the relative error of one rounding. For dtype_is_float types. */
double dtype_largest(enum dtype dtype);
double dtype_rounding(enum dtype dtype);

/* Whether every value of `from` is also one of `to`. */
bool dtype_holds(enum dtype to, enum dtype from);
bool dtype_fits(enum dtype dtype, int64_t integer);

/* Elements in their little-endian stored form. Storing a real rounds to nearest, ties to even. */
double dtype_load_real(enum dtype dtype, const uint8_t *bytes);
int64_t dtype_load_integer(enum dtype dtype, const uint8_t *bytes);
void dtype_store_real(enum dtype dtype, double real, uint8_t *bytes);
void dtype_store_integer(enum dtype dtype, int64_t integer, uint8_t *bytes);
double dtype_round(enum dtype dtype, double real);

#endif
