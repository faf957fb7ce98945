/* What the two halves agree on. A blob is this header, a shared object, and
 * the weights. */

#ifndef RABBET_EXAMPLES_CODEGEN_ENGINE_H
#define RABBET_EXAMPLES_CODEGEN_ENGINE_H

#include <stdint.h>

/** Artifacts outlive the module that they were tested with. */
#define CGEN_FORMAT 1

struct CgenHeader {
  uint64_t format;
  uint64_t codeBytes;
  uint64_t weightsOffset;
};

/* The shared object treats a tensor as rows of its last axis. `buffers` and
 * `rows` have an entry for each input and then each output. It exports:
 *
 *   const char *const stepNames[];    ends with a null
 *   CgenCountScratch countScratch;    in floats
 *   CgenCountRows countRows;
 *   CgenRunRow runRow;                a step's rows may run in any order
 */
typedef int64_t CgenCountScratch(const int64_t *rows);
typedef int64_t CgenCountRows(int step, const int64_t *rows);
typedef void CgenRunRow(int step, int64_t row, float *const *buffers,
                        const int64_t *rows, const float *weights,
                        float *scratch);

#endif /* RABBET_EXAMPLES_CODEGEN_ENGINE_H */
