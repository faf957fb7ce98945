#ifndef RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H
#define RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H

#include "rabbet/Dialect/Graph/IR/Graph.h"

namespace rabbet {

/// Whether every filter of `conv` is known to look trained: it has weights of
/// both signs, and some that are not round numbers. Other filters count, blur
/// or find edges, and their users rely on whole numbers staying exact, and on
/// sums of squares staying positive.
bool hasTrainedFilters(graph::ConvOp conv);

} // namespace rabbet

#endif // RABBET_LIB_CONVERSION_GRAPHTOTIR_FILTERS_H
