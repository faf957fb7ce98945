// Keeps a command from writing over a file that it reads, or over another of
// its outputs.

#ifndef RABBET_RUNTIME_FILEUSES_H
#define RABBET_RUNTIME_FILEUSES_H

#include "rabbet/Base/Status.h"

#include <vector>

namespace rabbet::runtime {

/// The files of one command, gathered before it writes any. An empty path
/// stands for a flag that was not given.
struct FileUses {
  struct Read {
    /// "the model"
    std::string what;
    std::string path;
  };

  struct Write {
    std::string flag;
    std::string what;
    std::string path;
  };

  std::vector<Read> reads = {};
  std::vector<Write> writes = {};

  /// Fails if a file that is written has any other use, under whatever name or
  /// link. Devices and pipes hold nothing to lose, so they may be shared.
  Status check() const;
};

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_FILEUSES_H
