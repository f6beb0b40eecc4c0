#include <iostream>

#include "framework/base/status.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

void WriteSteps(const std::vector<StepReport>& steps, JsonLine& json);

void WriteStep(const StepReport& step, JsonLine& json) {
  json.BeginObject().Key("kind").String(StepKindName(step.kind));
  const bool communicates = step.kind == StepReport::Kind::kCommunicate;
  if (step.kind == StepReport::Kind::kLaunch || communicates) {
    json.Key("ops").Strings(step.ops).Key("kernel").String(step.kernel);
    json.Key("place").String(Cat(step.place)).Key("reason").String(step.reason);
    json.Key("view").Bool(step.view);
    json.Key("inputs").Strings(step.inputs).Key("outputs").Strings(step.values);
    if (communicates) json.Key("bytes").Integer(step.bytes);
    if (!step.body.empty()) WriteSteps(step.body, json.Key("body"));
  } else if (step.kind == StepReport::Kind::kCopy) {
    json.Key("value").String(step.values.empty() ? "" : step.values.front());
    json.Key("values").Strings(step.values);
    json.Key("from").String(Cat(step.from)).Key("to").String(Cat(step.to));
    json.Key("bytes").Integer(step.bytes).Key("bytes_complete").Bool(step.bytes_complete);
  } else if (step.kind == StepReport::Kind::kLock) {
    json.Key("values").Strings(step.values);
  } else {
    json.Key("event").Integer(step.event);
  }
  json.Key("stream").String(step.stream).Key("segment").Integer(step.segment).End();
}

void WriteSteps(const std::vector<StepReport>& steps, JsonLine& json) {
  json.BeginList();
  for (const StepReport& step : steps) WriteStep(step, json);
  json.End();
}

void WriteBytesByPlace(const std::map<Place, size_t>& bytes, JsonLine& json) {
  json.BeginObject();
  for (const auto& [place, count] : bytes) json.Key(Cat(place)).Integer(count);
  json.End();
}

void WriteReport(const PlanReport& report) {
  JsonLine json(std::cout);
  WriteSteps(report.steps, json.Key("steps"));
  WriteSteps(report.prepare, json.Key("prepare"));
  json.Key("variables").BeginList();
  for (const VariableReport& variable : report.variables) {
    json.BeginObject().Key("name").String(variable.var.name);
    json.Key("place").String(Cat(variable.place)).Key("reason").String(variable.reason);
    json.Key("bytes")
        .Integer(variable.bytes)
        .Key("bytes_complete")
        .Bool(variable.var.shape.known())
        .End();
  }
  json.End();
  WriteBytesByPlace(report.peak_bytes, json.Key("peak_bytes"));
  WriteBytesByPlace(report.weight_bytes, json.Key("weight_bytes"));
  json.Key("sizes_complete").Bool(report.sizes_complete);
  json.Key("passes").Strings(report.passes);
  json.Key("warnings").Strings(report.warnings);
}

}  // namespace

absl::Status PlanCommand(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(const Outlook outlook, Outlook::Open(flags));
  if (flags.json) {
    WriteReport(outlook.report);
  } else {
    std::cout << outlook.report;
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
