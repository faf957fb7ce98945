// What the libFuzzer targets share.

#ifndef RABBET_TEST_FUZZ_FUZZER_H
#define RABBET_TEST_FUZZ_FUZZER_H

#include <cstdio>
#include <cstdlib>

/// Declared with `char`, which is how the parsers take bytes.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size);

namespace rabbet::fuzz {

inline void require(bool holds, const char *what) {
  if (holds)
    return;
  std::fprintf(stderr, "it must hold that %s\n", what);
  std::abort();
}

} // namespace rabbet::fuzz

#endif // RABBET_TEST_FUZZ_FUZZER_H
