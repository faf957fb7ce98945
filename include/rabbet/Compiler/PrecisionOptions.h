#ifndef RABBET_COMPILER_PRECISIONOPTIONS_H
#define RABBET_COMPILER_PRECISIONOPTIONS_H

#include "rabbet/Target/MixedPrecision.h"

namespace rabbet {

struct PrecisionOptions {
  /// For all targets.
  MixedPrecision mixed = {};

  /// Selectors. They also hold for the targets' own mixed precision.
  StringList keep = {};

  /// An .npz file or a folder of them, and the error to stay within on those.
  std::string calibration = {};
  std::optional<double> maxError = {};

  /// Written when calibrating, and replayed otherwise.
  std::string planFile = {};
};

} // namespace rabbet

#endif // RABBET_COMPILER_PRECISIONOPTIONS_H
