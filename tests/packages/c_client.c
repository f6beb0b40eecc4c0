// c_client PROGRAM PARAMS: classifies two sentences through Paddle's C API, with a model in memory.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pd_inference_api.h"

static void Require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "expected %s\n", what);
  exit(1);
}

static char* ReadFile(const char* path, size_t* size) {
  FILE* file = fopen(path, "rb");
  Require(file != NULL && fseek(file, 0, SEEK_END) == 0, path);
  *size = (size_t)ftell(file);
  rewind(file);
  char* bytes = malloc(*size);
  Require(bytes != NULL && fread(bytes, *size, 1, file) == 1, path);
  fclose(file);
  return bytes;
}

static PD_Predictor* Load(const char* program_path, const char* params_path) {
  size_t program_size, params_size;
  char* program = ReadFile(program_path, &program_size);
  char* params = ReadFile(params_path, &params_size);
  PD_Config* config = PD_ConfigCreate();
  PD_ConfigSetModelBuffer(config, program, program_size, params, params_size);
  free(program);
  free(params);
  PD_ConfigEnableUseGpu(config, 100, 0);
  PD_ConfigEnableUseGpu(config, 100, 0, PD_PRECISION_FLOAT32);
  PD_ConfigDisableGpu(config);
  PD_ConfigSwitchIrOptim(config, TRUE);
  PD_Predictor* predictor = PD_PredictorCreate(config);
  PD_ConfigDestroy(config);
  return predictor;
}

int main(int argc, char** argv) {
  Require(argc == 3, "a program file and a weights file");
  Require(strncmp(PD_GetVersion(), "version: 3.", 11) == 0, "Paddle's version");
  PD_Predictor* original = Load(argv[1], argv[2]);
  PD_Predictor* predictor = PD_PredictorClone(original);
  Require(predictor != NULL, "a predictor");
  PD_PredictorDestroy(original);

  PD_OneDimArrayCstr* names = PD_PredictorGetOutputNames(predictor);
  PD_Tensor* input = PD_PredictorGetInputHandle(predictor, "words");
  PD_Tensor* output = PD_PredictorGetOutputHandle(predictor, names->data[0]);
  PD_OneDimArrayCstrDestroy(names);

  const int32_t shape[] = {5, 1};
  int64_t words[] = {3, 1, 4, 1, -5};
  size_t offsets[] = {0, 3, 5};
  PD_OneDimArraySize level = {3, offsets};
  PD_OneDimArraySize* levels[] = {&level};
  PD_TwoDimArraySize lod = {1, levels};
  PD_TensorReshape(input, 2, shape);
  PD_TensorSetLod(input, &lod);
  PD_TensorCopyFromCpuInt64(input, words);
  PD_SetCallerChecksErrors(TRUE);
  Require(!PD_PredictorRun(predictor) && strstr(PD_GetLastError(), "-5") != NULL,
          "a bad id to be named");
  PD_SetCallerChecksErrors(FALSE);

  words[4] = 5;
  PD_TensorCopyFromCpuInt64(input, words);
  Require(PD_PredictorRun(predictor) && PD_GetLastError() == NULL, "a run");
  int32_t size = 0;
  PD_PlaceType place = PD_PLACE_UNK;
  const float* chances = PD_TensorDataFloat(output, &place, &size);
  for (int32_t i = 0; i < size; ++i) printf("%.9g\n", chances[i]);

  PD_PredictorDestroy(predictor);
  PD_TensorDestroy(input);
  PD_TensorDestroy(output);
  return 0;
}
