/* Reads a tree of arithmetic nodes as a polynomial in one value, whatever its grouping. */
#ifndef OPTIMIZER_REWRITE_POLYNOMIALS_H
#define OPTIMIZER_REWRITE_POLYNOMIALS_H

#include "optimizer/rewrite/terms.h"

/* The furthest value of which this one is a linear function, and the only reader. */
struct value *polynomials_find_variable(const struct term_reader *reader, struct value *value);

/* Gives POLYNOMIAL_TERMS coefficients, by ascending power. */
bool polynomials_read(struct term_reader *reader, struct term term, const struct value *x,
                      double *coefficients);

#endif
