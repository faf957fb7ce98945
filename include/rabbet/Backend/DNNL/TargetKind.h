#ifndef RABBET_BACKEND_DNNL_TARGETKIND_H
#define RABBET_BACKEND_DNNL_TARGETKIND_H

#include "rabbet/Target/TargetKind.h"

namespace rabbet::onednn {

/// The `dnnl` library target. Compiling for it needs no oneDNN; running does.
TargetKind getTargetKind();

} // namespace rabbet::onednn

#endif // RABBET_BACKEND_DNNL_TARGETKIND_H
