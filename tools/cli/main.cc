#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <iostream>
#include <new>

#include "executor/options.h"
#include "framework/device/place.h"
#include "framework/table/row_format.h"
#include "ops/application/op_library.h"
#include "tools/cli/commands.h"

namespace lode::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongFlag = 2;
constexpr int kInterrupted = 130;
constexpr int kMaxCount = 1024;  // Of threads or GPUs.

constexpr char kOverview[] = R"(MODEL is a folder, a program file or a path prefix.
The exit status is 1 after a bad model or request, and 2 after a wrong flag.

Examples:
  lode inspect model/
  lode run model/ --feed words='[[3,1,4],[1,5]]'
  lode run --help)";

constexpr char kRunHelp[] =
    R"(--input holds requests in JSON, one after another or in a list, or is an .npz file of feeds.
A request is {"feeds": {NAME: TENSOR}}, and a TENSOR one of:
  [[3,1,4],[1,5]]         nested lists; for a ragged input the outer ones are its sequences
  {"file": "page.npy"}    in the folder of the file of requests, or the working folder
  {"dtype": "int64", "shape": [5,1], "lod": [[0,3,5]], "data": [3,1,4,1,5]}
It may also be data files, whose header names the inputs. Each row is then a request.

Examples:
  lode run model/ --feed words='[[3,1,4],[1,5]]'
  lode run model/ --feed words=ids.npy --lod words=0,3,5
  lode run model/ --input clicks.csv --batch 512 --json
  lode run model/ --feed x=page.npy --out results/
  lode run model/ --input requests.jsonl --json --place gpu --guard 'lookup_table*=cpu')";

constexpr char kCheckHelp[] =
    R"(A request is {"feeds": {NAME: TENSOR}, "expect": [TENSOR], "atol": 1e-5, "rtol": 1e-4}.
A float passes when |got - expected| <= atol + rtol * |expected|. A whole output passes when
rms(got - expected) <= "rms" * rms(expected); that is 0, or 0.05 in bf16 and 0.1 in int8.
With a lower --precision, --against-reference also gives each output's error, and the layers that
add the most.

Examples:
  lode check model/ --input cases.jsonl
  lode check model/ --input requests.jsonl --against-reference --place gpu)";

constexpr char kInspectHelp[] =
    R"(Reads only the program, and works even if Lode lacks some of its ops.

Example:
  lode inspect model/inference.pdmodel)";

constexpr char kPlanHelp[] =
    R"(Sizes are for the feeds, or the first request; without them an unknown size counts as 1.

Examples:
  lode plan model/ --feed x=page.npy
  lode plan model/ --place gpu --assume-gpus 1 --guard 'lookup_table*=cpu')";

constexpr char kGraphHelp[] =
    R"(Sizes are as in `lode plan`. SVG needs Graphviz's `dot`.

Examples:
  lode graph model/ | dot -Tpng > model.png
  lode graph model/ --place gpu --assume-gpus 1 --out model.svg)";

constexpr char kBenchHelp[] =
    R"(The first run is timed apart, and the mean is over the rest. A lone request is repeated for
a second. Reading the requests is not timed.

Examples:
  lode bench model/ --input requests.jsonl --threads 1
  lode bench model/ --feed x=page.npy --repeat 100 --json
  lode bench model/ --feed x=page.npy --profile --trace trace.json)";

constexpr char kConvertHelp[] =
    R"(Writes OUT.pdmodel, or OUT.pbtxt, and OUT.pdiparams. Guards are kept.

Examples:
  lode convert model/inference.json converted/inference
  lode convert model/ readable.pbtxt --program-only)";

constexpr char kExportHelp[] =
    R"(Writes OUT.pdmodel and OUT.pdiparams, with only what the outputs need.

Examples:
  lode export clicks-trained model --fetch probability --rows int8
  lode export model newer --delta monday.delta --delta tuesday.delta)";

constexpr char kDeltaHelp[] =
    R"(The delta applies only to a model that has the weights of BASE.

Example:
  lode delta clicks-trained monday.delta --since model
  lode run model --delta monday.delta --input requests.jsonl)";

constexpr char kTrainHelp[] =
    R"(Each request of --input is one example, {"feeds": {NAME: TENSOR}}, given as a batch of one.
So is each row of a data file, plain or gzipped. After PREFIX, --input and --eval may each name
several data files, or a folder of them.
PREFIX is only read. The result is the checkpoint PREFIX-trained, which is also saved every 30
seconds and on Ctrl-C. What an earlier run wrote is kept in a folder earlier-run-N.

Examples:
  lode train initial --input train.jsonl --fetch loss --batch 64 --epochs 5 --eval test.jsonl
  lode train initial --input day-*.tsv.gz --columns label,dense:13,C1..C26 --missing dense=0
  lode train initial-trained --epochs 0 --eval test.tsv.gz
  lode train initial --input train.jsonl --fetch loss --batch 64 --epochs 8 --resume \
    --export model --export-fetch probabilities)";

constexpr char kServeHelp[] =
    R"(Speaks KServe's v2 protocol, as tritonclient does, and joins the requests that wait into
batches. Offsets travel as the tensor NAME.lod. /models/NAME/run takes the requests of `lode run`,
and /metrics is for Prometheus. A model is reloaded when its files change.

Examples:
  lode serve models/sentiment models/tagger --port 8000
  curl localhost:8000/models/sentiment/run -d '{"feeds": {"words": [[3, 1, 4]]}}'
  lode serve ranker=exports/current --host 0.0.0.0 --token-file token.txt)";

std::string Complaint(const absl::Status& status) { return std::string(status.message()); }

std::string CheckPlace(const std::string& text) { return Complaint(ParsePlace(text).status()); }

std::string CheckPrecision(const std::string& text) {
  return Complaint(ParsePrecision(text).status());
}

std::string CheckGuard(const std::string& text) {
  const size_t split = text.rfind('=');
  if (split == 0 || split == std::string::npos) {
    return "expected PATTERN=DEVICE, as in 'lookup_table*=cpu', but got '" + text + "'";
  }
  return Complaint(ParseGuard(text.substr(split + 1)).status());
}

std::string CheckNamed(const std::string& text) {
  const size_t split = text.find('=');
  const bool named = split != 0 && split != std::string::npos;
  return named ? "" : "expected NAME=VALUE, but got '" + text + "'";
}

std::string CheckSchedulerStep(const std::string& text) {
  const bool known = text == "batch" || text == "epoch" || text == "never";
  return known ? "" : "expected batch, epoch or never, but got '" + text + "'";
}

std::string CheckFormat(const std::string& text) {
  const bool known = text == "json" || text == "csv" || text == "tsv" || text == "slots";
  return known ? "" : "expected json, csv, tsv or slots, but got '" + text + "'";
}

std::string CheckPositive(const std::string& text) {
  return std::atof(text.c_str()) > 0 ? "" : "expected a number above 0, but got '" + text + "'";
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "lode " LODE_VERSION);
    app_.require_subcommand(0, 1)->footer(kOverview);
    app_.get_formatter()->column_width(34);
    app_.failure_message([](const CLI::App*, const CLI::Error& error) {
      return std::string("lode: error: ") + error.what() + "\nSee --help for the usage.\n";
    });

    CLI::App& run =
        Add("run", "Run a model on feeds or on a stream of requests", kRunHelp, RunCommand);
    AddFeeds(run);
    AddRowsAsRequests(run);
    run.add_option("--out", flags_.out, "Write the outputs as .npy files in this folder")
        ->type_name("DIR");
    AddCompileFlags(run);
    AddLoadLimits(run);
    AddTableFlags(run);

    CLI::App& check =
        Add("check", "Compare a model's outputs with expected ones", kCheckHelp, CheckCommand);
    AddInput(check)->required();
    check.add_flag("--against-reference", flags_.against_reference,
                   "Compare with the reference path, and name the op and the pass at fault");
    AddCompileFlags(check);
    AddLoadLimits(check);
    AddTableFlags(check);

    AddProgramLimit(Add("inspect", "List a model's inputs, outputs, ops and weights", kInspectHelp,
                        InspectCommand));

    CLI::App& plan = Add("plan", "Show each op's place and why, copies, streams and memory",
                         kPlanHelp, PlanCommand);
    AddPlanFlags(plan);

    CLI::App& graph =
        Add("graph", "Draw the plan, for Graphviz or as SVG", kGraphHelp, GraphCommand);
    graph.remove_option(graph.get_option("--json"));
    graph.add_option("--out", flags_.out, "Write to this file; as SVG if it ends in .svg")
        ->type_name("FILE");
    AddPlanFlags(graph);

    CLI::App& bench =
        Add("bench", "Measure loading time, latency and peak memory", kBenchHelp, BenchCommand);
    AddFeeds(bench);
    AddRowsAsRequests(bench);
    bench.add_option("--repeat", flags_.repeat, "Run each request N times")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
    bench.add_flag("--profile", flags_.profile, "Print each op's time, GFLOP/s and GB/s");
    bench.add_option("--trace", flags_.trace, "Write a Chrome trace of the runs after the first")
        ->type_name("FILE");
    AddCompileFlags(bench);
    AddLoadLimits(bench);
    AddTableFlags(bench);

    CLI::App& convert =
        Add("convert", "Save a model as .pdmodel or as text", kConvertHelp, ConvertCommand);
    convert.add_option("OUT", flags_.out, "A path prefix, a .pdmodel or .pbtxt file, or a folder/")
        ->type_name("")
        ->required();
    convert.add_flag("--text", flags_.text, "Write protobuf's text format");
    convert.add_flag("--program-only", flags_.program_only, "Leave out the weights");
    AddLoadLimits(convert);

    AddShippingCommands();

    AddServeFlags(Add("serve", "Serve models over HTTP", kServeHelp, ServeCommand));

    AddTrainFlags(Add("train", "Train a saved program on examples", kTrainHelp, TrainCommand,
                      "PREFIX", "A checkpoint, as static.save or SaveCheckpoint wrote it"));
  }

  int Run(int argc, char** argv) {
    // Once MODEL has been given, it cannot be taken for a further file, so a shell's pattern works.
    if (argc > 2 && argv[2][0] != '-') {
      for (CLI::Option* files : file_lists_) files->allow_extra_args();
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kWrongFlag;
    }
    if (!flags_.inputs.empty()) flags_.input = flags_.inputs[0];
    if (chosen_ == nullptr) {
      std::cerr << app_.help();
      return kWrongFlag;
    }
    absl::Status status;
    try {
      for (const std::string& file : flags_.op_libraries)
        status.Update(LoadOpLibrary(file).status());
      if (status.ok()) status = chosen_(flags_);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("out of memory");
    }
    if (!std::cout.flush() && status.message().empty()) {
      status = absl::DataLossError("cannot write to standard output");
    }
    if (!status.message().empty()) PrintError(status);
    return status.ok() ? 0 : absl::IsCancelled(status) ? kInterrupted : kFailed;
  }

 private:
  using Command = absl::Status (*)(const Flags&);

  CLI::App& Add(const char* name, const char* summary, const char* help, Command command,
                const char* model = "MODEL",
                const char* model_help = "A folder, a program file or a path prefix") {
    CLI::App& app = *app_.add_subcommand(name, summary);
    app.footer(help)->callback([this, command] { chosen_ = command; });
    app.add_option(model, flags_.model, model_help)->type_name("")->required();
    app.add_flag("--json", flags_.json, "Print JSON, one line for each result");
    AddRepeated(app, "--op-library", "FILE", flags_.op_libraries,
                "Load the ops of this shared library first");
    return app;
  }

  // Takes one value each time that it is given, so that MODEL may follow it.
  static CLI::Option* AddRepeated(CLI::App& app, const char* name, const char* form,
                                  std::vector<std::string>& values, const char* help) {
    return app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  }

  template <class Size>
  static void AddSize(CLI::App& app, const char* name, Size& size, const char* help) {
    app.add_option(name, size, help)
        ->type_name("SIZE")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->check(CheckPositive);
  }

  void AddProgramLimit(CLI::App& app) {
    AddSize(app, "--max-program-size", flags_.load_limits.max_program_size,
            "Refuse a larger program file; 64MB by default");
  }

  void AddLoadLimits(CLI::App& app) {
    AddProgramLimit(app);
    AddSize(app, "--max-weights-size", flags_.load_limits.max_weights_size,
            "Refuse larger weights");
  }

  void AddTableFlags(CLI::App& app) {
    AddRepeated(app, "--delta", "FILE", flags_.deltas, "Apply this delta after loading");
    app.add_flag("--map-tables", flags_.load_limits.map_tables, "Serve the tables from disk");
  }

  void AddShippingCommands() {
    CLI::App& save = Add("export", "Save a model for serving", kExportHelp, ExportCommand, "MODEL",
                         "A checkpoint or a model");
    save.add_option("OUT", flags_.out, "A path prefix or a folder/")->type_name("")->required();
    AddRepeated(save, "--fetch", "NAME", flags_.fetch, "An output of the model");
    save.add_option("--rows", flags_.rows, "Pack the tables as float32, float16 or int8")
        ->type_name("FORMAT")
        ->check([](const std::string& text) { return Complaint(ParseRowFormat(text).status()); });
    AddLoadLimits(save);
    AddTableFlags(save);

    CLI::App& delta = Add("delta", "Save what training has changed in a model", kDeltaHelp,
                          DeltaCommand, "PREFIX", "The newer checkpoint");
    delta.add_option("OUT", flags_.out, "The file to write")->type_name("")->required();
    delta.add_option("--since", flags_.since, "An export, a checkpoint or an earlier delta")
        ->type_name("BASE")
        ->required();
    AddLoadLimits(delta);
  }

  void AddServeFlags(CLI::App& app) {
    ServeFlags& serve = flags_.serve;
    const auto count = [&](const char* name, auto& to, int least, int most, const char* help) {
      app.add_option(name, to, help)
          ->type_name("N")
          ->check(CLI::Range(least, most).description(""));
    };
    app.remove_option(app.get_option("--json"));
    app.remove_option(app.get_option("MODEL"));
    app.add_option("MODEL", serve.models, "Each is named after its folder, or given as NAME=PATH")
        ->type_name("")
        ->required();
    app.add_option("--host", serve.host, "The IP address to listen on; 127.0.0.1 by default")
        ->type_name("ADDRESS");
    count("--port", serve.port, 0, 65'535, "8000 by default; 0 is any free one");
    CLI::Option* token =
        app.add_option("--token-file", serve.token_file, "Clients must send the token in this file")
            ->type_name("FILE");
    app.add_flag("--no-token", serve.no_token, "Let in anyone who can connect")->excludes(token);
    count("--workers", serve.workers, 0, kMaxCount, "Batches at once; by default, cores / threads");
    count("--max-batch", serve.max_batch, 1, 65'536, "Requests in a batch; 64 by default");
    count("--max-queue", serve.max_queue, 1, 1'000'000,
          "That may wait for a model; 512 by default");
    count("--max-connections", serve.max_connections, 1, 1'000'000, "1024 by default");
    AddSize(app, "--max-request-size", serve.max_request_size,
            "Refuse a larger body; 64MB by default");
    app.add_option("--client-timeout", serve.client_timeout,
                   "To send a request, to read a reply or to stay idle; 30 by default")
        ->type_name("SECONDS")
        ->check(CheckPositive);
    app.add_option("--poll", serve.poll, "Between looks at the files; 1 by default, 0 for never")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 1e9).description(""));
    app.add_flag("--map-tables", flags_.load_limits.map_tables, "Serve the tables from disk");
    AddCompileFlags(app);
    AddLoadLimits(app);
    app.get_option("--timeout")->description("A request's deadline; 30 by default");
  }

  CLI::Option* AddInput(CLI::App& app) {
    AddSize(app, "--max-request-size", flags_.max_request_size,
            "Refuse a larger request or arrays; 256MB by default");
    return AddRepeated(app, "--input", "FILE", flags_.inputs,
                       "Requests in JSON, or an .npz; - is standard input")
        ->expected(1)
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  }

  void AddDataFlags(CLI::App& app) {
    file_lists_.emplace_back(app.get_option("--input"))
        ->take_all()
        ->description("JSON, an .npz, or data files: CSV, TSV or slots; - is standard input");
    data::ReadOptions& rows = flags_.read_options;
    app.add_option("--format", rows.format,
                   "json, csv, tsv or slots; found from the file by default")
        ->type_name("NAME")
        ->check(CheckFormat);
    app.add_option("--columns", rows.columns, "Of a file with no header, as label,dense:13,C1..C26")
        ->type_name("NAMES");
    app.add_option("--separator", rows.separator, "Between cells; found from the file by default")
        ->type_name("CHARACTER");
    app.add_option("--skip-lines", rows.skip_lines, "Pass over the first N lines of each data file")
        ->type_name("N")
        ->check(CLI::Range(0, 1'000'000'000).description(""));
    app.add_option("--quoting", rows.quoting, "none if quotes in cells are plain text, or else csv")
        ->type_name("NAME")
        ->check(CLI::IsMember({"csv", "none"}).description(""));
    app.add_option("--missing", rows.missing,
                   "Stands for a number that a row leaves out, as dense=0")
        ->type_name("[INPUT=]NUMBER")
        ->join(',');
    app.add_flag("--decimal-comma", rows.decimal_comma, "Data files write 1,5 for 1.5");
  }

  void AddRowsAsRequests(CLI::App& app) {
    AddDataFlags(app);
    app.add_option("--batch", flags_.rows_in_request,
                   "Rows of data files in a request; 1 by default")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
  }

  void AddFeeds(CLI::App& app) {
    CLI::Option* input = AddInput(app);
    AddRepeated(app, "--feed", "NAME=VALUE", flags_.feeds, "A .npy file, or a tensor as JSON")
        ->check(CheckNamed)
        ->excludes(input);
    AddRepeated(app, "--lod", "NAME=OFFSETS", flags_.lods, "A feed's LoD, as 0,3,5 or as JSON")
        ->check(CheckNamed)
        ->excludes(input);
  }

  void AddCompileFlags(CLI::App& app) {
    AddRepeated(app, "--fetch", "NAME", flags_.fetch,
                "Return this variable, not the model's outputs");
    app.add_option("--threads", flags_.threads, "Threads inside an op; 0 is one a core, up to 8")
        ->type_name("N")
        ->check(CLI::Range(0, kMaxCount).description(""));
    app.add_flag("--no-optimize", flags_.no_optimize, "Run op by op on the plain kernels");
    AddRepeated(app, "--skip-pass", "NAME", flags_.skip_passes,
                "Leave out a pass; `lode plan` lists those that apply");
    app.add_option("--precision", flags_.precision,
                   "Of products with weights on the CPU: fp32 (the default), bf16 or int8")
        ->type_name("NAME")
        ->check(CheckPrecision);
    AddRepeated(app, "--keep-fp32", "PATTERN", flags_.keep_fp32,
                "Keep in fp32 the layers whose type, output or weight matches");
    app.add_option("--place", flags_.place,
                   "For ops with no guard: cpu (the default), gpu or gpu:N")
        ->type_name("PLACE")
        ->check(CheckPlace);
    AddRepeated(app, "--guard", "PATTERN=DEVICE", flags_.guards,
                "Place the ops whose type, output or weight matches")
        ->check(CheckGuard);
    app.add_flag("--strict", flags_.strict, "Fail if a guard cannot be met");
    AddSize(app, "--gpu-memory", flags_.gpu_memory,
            "GPU memory that the plan may take; tables that do not fit go to the host");
    AddSize(app, "--max-memory", flags_.limits.max_memory,
            "Host memory that a run may take, as 512MB or 4GB");
    app.add_option("--max-trips", flags_.limits.max_trips,
                   "Iterations that a run's loops may make in all")
        ->type_name("N")
        ->check(CheckPositive);
    app.add_option("--timeout", flags_.limits.timeout, "Fail a run that takes longer")
        ->type_name("SECONDS")
        ->check(CheckPositive);
  }

  void AddPlanFlags(CLI::App& app) {
    AddFeeds(app);
    AddCompileFlags(app);
    AddProgramLimit(app);
    app.add_option("--assume-gpus", flags_.assume_gpus, "Plan as if the machine had N GPUs")
        ->type_name("N")
        ->check(CLI::Range(0, kMaxCount).description(""));
    app.add_option("--ranks", flags_.ranks, "Plan as the first of N ranks that train together")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
  }

  void AddTrainFlags(CLI::App& app) {
    TrainFlags& train = flags_.train;
    const auto count = [&](const char* name, auto& to, int least, const char* help) {
      return app.add_option(name, to, help)
          ->type_name("N")
          ->check(CLI::Range(least, 1'000'000'000).description(""));
    };
    const auto path = [&](const char* name, const char* form, std::string& to, const char* help) {
      return app.add_option(name, to, help)->type_name(form);
    };
    AddInput(app);
    app.parse_complete_callback([this, &train] {
      if (flags_.inputs.empty() && !train.takes_no_step()) throw CLI::RequiredError("--input");
    });
    AddDataFlags(app);
    count("--batch", train.batch, 1, "Examples in a step; 32 by default");
    count("--epochs", train.epochs, 0, "Stop after N passes in all; 1 by default");
    count("--steps", train.steps, 0, "Stop after N steps in all");
    count("--seed", train.seed, 0, "For the order of the examples");
    CLI::Option* in_order =
        app.add_flag("--no-shuffle", train.no_shuffle, "Take the examples in the file's order");
    count("--shuffle-buffer", train.shuffle_buffer, 1, "Shuffle data files within N rows")
        ->excludes(in_order);
    CLI::Option* eval =
        AddRepeated(app, "--eval", "FILE", train.eval, "Evaluate on these after each epoch");
    file_lists_.push_back(eval);
    count("--eval-every", train.eval_every, 1, "Evaluate every N steps instead")->needs(eval);
    path("--log", "FILE", train.log, "Write each step's line of JSON here");
    path("--checkpoint", "PREFIX", train.checkpoint, "Save here, not as PREFIX-trained");
    count("--checkpoint-every", train.checkpoint_every, 1, "Save every N steps too");
    app.add_option("--checkpoint-seconds", train.checkpoint_seconds,
                   "Save this often too; 30 by default, and 0 for never")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 1e9).description(""));
    app.add_option("--scheduler-step", train.scheduler_step,
                   "When Python's schedulers step: batch (the default), epoch or never")
        ->type_name("WHEN")
        ->check(CheckSchedulerStep);
    app.add_flag("--resume", train.resume, "Go on from the checkpoint, if there is one");
    CLI::Option* to = path("--export", "PREFIX", train.export_to, "Then save an inference model");
    to->needs(AddRepeated(app, "--export-fetch", "NAME", train.export_fetch, "An output of that")
                  ->needs(to));
    app.add_flag("--distributed", train.distributed,
                 "Share each batch and the sparse tables among mpirun's ranks");
    AddCompileFlags(app);
    AddLoadLimits(app);
    app.get_option("--fetch")->description("The loss; any further ones are metrics");
  }

  CLI::App app_{"Lode runs and trains PaddlePaddle programs.", "lode"};
  Flags flags_;
  std::vector<CLI::Option*> file_lists_;
  Command chosen_ = nullptr;
};

}  // namespace

void PrintError(const absl::Status& error) {
  std::cerr << "lode: error: " << error.message() << '\n';
}

}  // namespace lode::cli

int main(int argc, char** argv) { return lode::cli::CommandLine().Run(argc, argv); }
