"""Pass contexts and instruments."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import rabbet
import support
from rabbet import PassContext
from support import make_model, rand, scratch


class Recorder(rabbet.Instrument):
    """Logs its callbacks, and raises in the one called `fails_in`."""

    def __init__(self, name="", log=None, fails_in=None):
        self.name, self.fails_in = name, fails_in
        self.log = [] if log is None else log
        self.passes = []

    def note(self, callback):
        self.log.append(f"{self.name}.{callback}")
        if callback == self.fails_in:
            raise KeyError(callback)

    def enter(self):
        self.note("enter")

    def exit(self):
        self.note("exit")

    def should_run(self, run):
        self.note("should_run")
        return True

    def before_pass(self, run):
        self.note("before")
        self.passes.append(run.name)

    def after_pass(self, run):
        self.note("after")

    def pass_failed(self, run):
        self.note("failed")


@pytest.fixture
def proto():
    return make_model(
        "c = Conv(x, w) y = Relu(c)", {"x": rand(1, 4, 5, 5)}, {"w": rand(8, 4, 3, 3)}
    )


@pytest.fixture
def module(proto):
    return rabbet.import_onnx(proto)


def passes_of(module, **keywords):
    recorder = Recorder()
    module.to_tir(instruments=[recorder], **keywords)
    return recorder.passes


def test_an_inner_context_overrides_appends_and_inherits():
    a, b = Recorder(), Recorder()
    outer = PassContext(1, disabled_passes=["x"], config={"p.a": 1, "p.b": True}, instruments=[a])
    inner = PassContext(disabled_passes="y,x", config={"p.a": [2, 3]}, instruments=[b, a])
    with outer:
        with inner, PassContext(required_passes=["z"]):
            assert vars(PassContext.current()) == {
                "opt_level": 1,
                "required_passes": ("z",),
                "disabled_passes": ("x", "y"),
                "config": {"p.a": "2,3", "p.b": "true"},
                "instruments": (a, b),
            }
        with PassContext(0):
            assert PassContext.current().opt_level == 0
        assert vars(PassContext.current()) == vars(outer)
    assert vars(PassContext.current()) == vars(PassContext(3))
    assert a.log == b.log == [".enter", ".exit"]


def test_explicit_arguments_are_one_more_inner_context(module):
    assert "graph-fuse" in passes_of(module)
    with PassContext(0, disabled_passes=["graph-simplify"]):
        assert "graph-fuse" not in passes_of(module)
        assert "graph-fuse" in passes_of(module, required_passes=["graph-fuse"])
        passes = passes_of(module, opt_level=3, disabled_passes=["tir-merge-kernels"])
        assert "graph-fuse" in passes
        assert not {"graph-simplify", "tir-merge-kernels"} & set(passes)


def test_config_reaches_the_pass(module):
    class Options(rabbet.Instrument):
        def before_pass(self, run):
            seen.append(run.pipeline())

    seen = []
    name = "graph-convert-layout"
    with PassContext(config={f"{name}.layouts": "NHWC", f"{name}.pin": True}):
        module.run_pipeline(name, config={f"{name}.layouts": "NCHW"}, instruments=[Options()])
    assert "NCHW" in seen[0] and "pin=true" in seen[0]


def test_threads_and_tasks_have_their_own_contexts():
    async def level_inside(level):
        with PassContext(level):
            await asyncio.sleep(0)
            return PassContext.current().opt_level

    async def both():
        return await asyncio.gather(level_inside(0), level_inside(2))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with PassContext(1):
            assert asyncio.run(both()) == [0, 2]
            assert pool.submit(PassContext.current).result().opt_level == 3


def test_callback_order(module):
    log = []
    with PassContext(instruments=[Recorder("a", log)]):
        module.run_pipeline("graph-simplify", instruments=[Recorder("b", log)])
    assert " ".join(log) == (
        "a.enter b.enter a.should_run b.should_run a.before b.before a.after b.after b.exit a.exit"
    )


def test_should_run_skips_only_what_lowering_can_do_without(module):
    class Nothing(rabbet.Instrument):
        def should_run(self, run):
            return False

    with PassContext(instruments=[Nothing()]):
        passes = passes_of(module)
    assert "graph-to-tir" in passes and "graph-fuse" not in passes


def test_should_run_must_answer(module):
    class Silent(rabbet.Instrument):
        def should_run(self, run):
            pass

    with pytest.raises(TypeError, match="True or False"):
        module.to_tir(instruments=[Silent()])


@pytest.mark.parametrize("callback", ["enter", "should_run", "before", "after", "exit"])
def test_after_an_instrument_raises_the_others_exit_and_the_next_compile_works(proto, callback):
    first, failing, last = Recorder(), Recorder(fails_in=callback), Recorder()
    wanted = bytes(rabbet.compile(proto))
    with pytest.raises(KeyError, match=callback):
        rabbet.compile(proto, instruments=[first, failing, last])
    with pytest.raises(KeyError, match=callback), PassContext(instruments=[first, failing, last]):
        rabbet.compile(proto)

    assert first.log.count(".exit") == 2
    assert last.log.count(".exit") == last.log.count(".enter")
    assert PassContext.current().instruments == ()
    assert bytes(rabbet.compile(proto)) == wanted


def test_a_failed_pass_is_reported_and_can_be_reproduced(module):
    recorder, path = Recorder(), scratch("reproducer.mlir")
    instruments = [recorder, rabbet.CrashReproducer(path)]
    with pytest.raises(rabbet.CompileError, match="host function"):
        module.run_pipeline("tir-to-llvm", instruments=instruments)
    assert recorder.log[-3:] == [".before", ".failed", ".exit"]
    assert "host function" in support.tool("rabbet-opt", path, "--run-reproducer", status=1).stderr


def test_an_instrument_two_scopes_out_sees_what_print_pass_times_prints(proto):
    def listed(report):
        return re.findall(r"^ *([\w-]+): [\d.]+ ms \[", report, re.MULTILINE)

    recorder, timer = Recorder(), rabbet.PassTimer()
    with PassContext(instruments=[recorder, timer]), PassContext(3):
        rabbet.compile(proto, opt_level=3)
    command = ["compile", support.save(proto), "-o", scratch("model.rbt"), "--print-pass-times"]
    assert "tir-to-llvm" in recorder.passes
    assert recorder.passes == listed(timer.render()) == listed(support.rabbet(*command).stdout)


def test_the_ir_can_be_read_only_during_a_callback(module):
    class Keeper(rabbet.Instrument):
        def before_pass(self, run):
            self.run, self.text = run, run.ir()

    keeper = Keeper()
    module.run_pipeline("graph-simplify", instruments=[keeper])
    assert (keeper.run.name, keeper.run.depth, keeper.text) == ("graph-simplify", 0, str(module))
    with pytest.raises(rabbet.Error, match="only during the callback"):
        keeper.run.ir()


def test_built_in_instruments(module, capsys):
    counter = rabbet.OpCounter()
    module.to_tir(instruments=[counter, rabbet.IRPrinter(after=["graph-to-tir"])])
    assert re.search(r"graph-to-tir: \d+ -> \d+ ops", counter.render())
    assert "tir.kernel" in capsys.readouterr().out
    with pytest.raises(rabbet.CompileError, match="did you mean 'graph-fuse'"):
        module.to_tir(instruments=[rabbet.IRPrinter(before="graph-fuze")])


def test_threads_can_share_a_built_in_instrument(module):
    timer = rabbet.PassTimer()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: module.to_tir(instruments=[timer]), range(8)))
    assert timer.render().count("graph-to-tir") == 1


def test_a_class_is_not_an_instrument():
    with pytest.raises(TypeError, match="not an instance"):
        PassContext(instruments=[rabbet.PassTimer])
