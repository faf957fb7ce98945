// A profile in the Trace Event format, which Perfetto and Chromium open.

#ifndef RABBET_TOOLS_RABBET_TRACE_H
#define RABBET_TOOLS_RABBET_TRACE_H

#include "Report.h"

namespace rabbet::cli {

/// Each target has a track, and each call of a step is a slice of it.
runtime::Status writeTrace(const std::string &path, const Report &report);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_TRACE_H
