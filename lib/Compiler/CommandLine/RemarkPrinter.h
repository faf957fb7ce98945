// The instrument behind `--print-remarks`.

#ifndef RABBET_LIB_COMPILER_COMMANDLINE_REMARKPRINTER_H
#define RABBET_LIB_COMPILER_COMMANDLINE_REMARKPRINTER_H

#include "rabbet/Pass/Instruments.h"
#include "llvm/Support/Regex.h"

namespace rabbet::cli {

/// After each pass, prints those of its remarks in whose line `filter` is
/// found.
std::shared_ptr<Instrument> createRemarkPrinter(llvm::Regex filter,
                                                TextSink print);

} // namespace rabbet::cli

#endif // RABBET_LIB_COMPILER_COMMANDLINE_REMARKPRINTER_H
