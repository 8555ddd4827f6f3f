"""The commands. Each is the function of its name, in the module of its name."""

from importlib import import_module, metadata

from cyclopts import App, Parameter

from mcutool.cli.completion import add_completion

# In the order of `mcutool --help`.
COMMANDS = (
    "inspect",
    "run",
    "generate",
    "build",
    "flash",
    "test",
    "profile",
    "report",
    "split",
    "unsquash",
    "convert",
    "train",
    "boards",
    "ops",
    "doctor",
)

app = App(
    name="mcutool",
    help="Take a circle or tflite model to tested microcontroller firmware.",
    version=lambda: metadata.version("mcutool"),
    default_parameter=Parameter(negative=()),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


for place, name in enumerate(COMMANDS):
    app.command(getattr(import_module(f"{__name__}.{name}"), name), sort_key=place)
add_completion(app)
