#ifndef RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H
#define RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H

#include "rabbet/Dialect/Graph/IR/Graph.h"

namespace rabbet {

/// Whether every filter of `conv` is known to look trained: it has weights of
/// both signs, some that are not round numbers, and few zeros. Other filters
/// count, blur, find edges or mask, and their users rely on whole numbers
/// staying exact, on sums of squares staying positive, and on a weight of zero
/// letting nothing through.
bool hasTrainedFilters(graph::ConvOp conv);

} // namespace rabbet

#endif // RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H
