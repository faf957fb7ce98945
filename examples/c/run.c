/* Runs a model that has one float32 input on ones, and prints the start of its
 * first output. Usage: run MODEL.rbt */

#include <rabbet-c/runtime.h>

#include <stdio.h>
#include <stdlib.h>

static void check(rabbet_status status) {
  if (status == RABBET_OK)
    return;
  fprintf(stderr, "error: %s\n", rabbet_last_error());
  exit(1);
}

static size_t count_elements(const rabbet_tensor *tensor) {
  size_t count = 1;
  for (size_t axis = 0; axis < tensor->rank; ++axis)
    count *= (size_t)tensor->sizes[axis];
  return count;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL.rbt\n", argv[0]);
    return 2;
  }
  rabbet_model *model;
  rabbet_session *session;
  check(rabbet_model_load(argv[1], &model));
  check(rabbet_session_create(model, NULL, &session));

  size_t count;
  const rabbet_tensor *inputs = rabbet_model_inputs(model, &count);
  int64_t sizes[8];
  if (count != 1 || inputs[0].rank > 8) {
    fprintf(stderr, "error: this example takes one input, of rank 8 at most\n");
    return 1;
  }
  /* A size of -1 is ours to choose. */
  for (size_t axis = 0; axis < inputs[0].rank; ++axis)
    sizes[axis] = inputs[0].sizes[axis] < 0 ? 1 : inputs[0].sizes[axis];
  rabbet_tensor input = {inputs[0].name, RABBET_FLOAT32, inputs[0].rank, sizes,
                         NULL};
  float *ones = calloc(count_elements(&input), sizeof(float));
  for (size_t index = 0; ones && index < count_elements(&input); ++index)
    ones[index] = 1;
  input.data = ones;

  rabbet_tensor output;
  check(rabbet_session_run(session, &input, 1));
  check(rabbet_session_output(session, 0, &output));
  if (output.dtype == RABBET_FLOAT32)
    for (size_t index = 0; index < 10 && index < count_elements(&output);
         ++index)
      printf("%g\n", ((const float *)output.data)[index]);

  free(ones);
  rabbet_session_free(session);
  rabbet_model_free(model);
  return 0;
}
