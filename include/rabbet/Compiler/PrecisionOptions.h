#ifndef RABBET_COMPILER_PRECISIONOPTIONS_H
#define RABBET_COMPILER_PRECISIONOPTIONS_H

#include "rabbet/Target/MixedPrecision.h"

namespace rabbet {

/// A node that calibration keeps wide.
struct WideNode {
  std::string name;
  /// "range" or "error".
  std::string cause;
  /// For people.
  std::string reason;
};

struct PrecisionOptions {
  /// For all targets.
  MixedPrecision mixed = {};

  /// Selectors. These two also hold for the targets' own mixed precision.
  StringList keep = {};
  std::vector<WideNode> wideNodes = {};

  /// An .npz file or a folder of them, and the error to stay within on those.
  std::string calibration = {};
  std::optional<double> maxError = {};

  /// Written when calibrating, and replayed otherwise.
  std::string planFile = {};
};

} // namespace rabbet

#endif // RABBET_COMPILER_PRECISIONOPTIONS_H
