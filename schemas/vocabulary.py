"""The words that records may hold. Where they have an order, the tuple beside them gives it."""

from typing import Literal, get_args

# A bearing as last judged, best first.
Condition = Literal["normal", "abnormal", "danger"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
State = Literal["learning", Condition, "stopped", "sensor_fault"]
IsoZone = Literal["A", "B", "C", "D"]

Direction = Literal["horizontal", "vertical", "axial", "radial", "unknown"]
# The ring that turns with the shaft. A planet's bearing is carried round, and its orders are given.
Turning = Literal["inner", "outer", "planet"]

# The parts of a bearing, in the order of its defect frequencies: BPFO, BPFI, BSF and FTF.
Part = Literal["outer", "inner", "ball", "cage"]
PARTS: tuple[Part, ...] = get_args(Part)
Defect = Literal[Part, "unknown", "normal"]  # what a diagnosis names
Severity = Literal["incipient", "moderate", "heavy"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# What a reading measures.
Quantity = Literal[
    "velocity_rms",
    "velocity_peak",
    "acceleration_rms",
    "acceleration_peak",
    "crest_factor",
    "kurtosis",
    "envelope",
    "temperature",
    "ambient",
    "speed",
    "load",
]
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)

# What a finding names.
Fault = Literal[
    "bearing",
    "lubrication",
    "unbalance",
    "misalignment",
    "looseness",
    "belt",
    "gear",
    "cavitation",
    "temperature",
    "unexplained",
]
FAULTS: tuple[Fault, ...] = get_args(Fault)
ROTOR: tuple[Fault, ...] = ("unbalance", "misalignment", "looseness")
TONAL: tuple[Fault, ...] = (*ROTOR, "belt", "gear")  # They show as lines, and not as noise.
Level = Literal["warning", "danger"]
LEVELS: tuple[Level, ...] = get_args(Level)
LEVEL_OF: dict[str, Level] = {"abnormal": "warning", "danger": "danger"}  # by state

AlertKind = Literal["bearing", "machine", "sensor", "silence"]
Event = Literal["raised", "escalated", "cleared", "acknowledged", "muted", "unmuted", "resolved"]
Action = Literal[
    "acknowledge",
    "mute",
    "unmute",
    "resolve",
    "replace",
    "correct",
    "withdraw",
    "rebaseline",
    "retire",
]
ON_A_CASE: tuple[Action, ...] = ("acknowledge", "mute", "unmute", "resolve")
ON_A_REPLACEMENT: tuple[Action, ...] = ("replace", "correct", "withdraw")
# What an inspection found. "normal" is a false alarm, whose condition the baseline then learns.
Found = Literal[Fault, "sensor", "nothing", "normal"]
FOUND: tuple[Found, ...] = get_args(Found)
ACTIONS: tuple[Action, ...] = get_args(Action)
NoticeAction = Literal[Action, "silence"]

Method = Literal["default", "paper"]
METHODS: tuple[Method, ...] = get_args(Method)
DiagnosisMethod = Literal["envelope", "vote"]
RulBasis = Literal["trend", "life", "trend+life", "elm"]
