/* New nodes get the doc_string and the metadata_props of their origins. */
#ifndef OPTIMIZER_IO_INHERIT_H
#define OPTIMIZER_IO_INHERIT_H

#include "optimizer/io/wire.h"

/* Fills the kept fields of each new node. Where origins disagree on a key, the first one counts. */
void model_inherit_metadata(struct wire *wire);

#endif
