// The report as one HTML page, which needs no other file and no network.

#ifndef RABBET_TOOLS_RABBET_PAGE_H
#define RABBET_TOOLS_RABBET_PAGE_H

#include "Report.h"

namespace rabbet::cli {

/// `model` is the path that the user gave. `run` is null, or has a profile.
runtime::Status writePage(const std::string &path, const std::string &model,
                          const runtime::Artifact &artifact, const Report *run);

} // namespace rabbet::cli

#endif // RABBET_TOOLS_RABBET_PAGE_H
