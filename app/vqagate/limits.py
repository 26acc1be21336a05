"""What the gate accepts. `/v1/info` and docs/reference/api.md state these."""

MIB = 1024 * 1024

MAX_IMAGE_BYTES = 32 * MIB
MAX_IMAGE_PIXELS = 50_000_000
# Qwen2.5-VL's processor crashes on a shorter side, and on very thin frames.
MIN_IMAGE_SIDE = 28
MAX_ASPECT_RATIO = 100
# What a frame may cost a local model, unless the operator sets another number.
IMAGE_TOKENS = 1280

MAX_QUESTION_CHARS = 1000
# Each thing that a question takes for granted costs a general model a prompt of its own.
MAX_PREMISES = 8
MAX_ANSWER_CHARS = 2000
# An answer with the thoughts that came before it.
MAX_REPLY_CHARS = 20_000
# The room that a thinking model gets, unless the operator sets another.
THINKING_TOKENS = 2048
MIN_SAMPLES = 5
MAX_SAMPLES = 100
# QA-SNNE's beta, and how many values of it `evaluate` tries at once.
MAX_BETA, MAX_BETAS = 1000, 50

# The largest image as base64 with escaped line breaks, and a question.
MAX_ASK_BODY_BYTES = 46 * MIB
# The most samples at their longest, with every character escaped.
MAX_SCORE_BODY_BYTES = 3 * MIB
# An upload may stall for this long, and must otherwise keep up this many bytes a second.
UPLOAD_GRACE_SECONDS = 5
MIN_UPLOAD_RATE = 128 * 1024
# What is left of a refused body is discarded at this many bytes a second.
REFUSED_BODY_RATE = 32 * MIB

# A connection may take this long over its headers, and over taking more of a reply.
HEADERS_SECONDS, UNREAD_REPLY_SECONDS = 10, 120
# Half of these may be new, and half may have made a request before. Past either, the oldest is closed.
MAX_IDLE_CONNECTIONS = 1024

# In one JSON body, counting names and strings twice: far above the longest chat with its tools.
MAX_JSON_VALUES = 50_000

MAX_CHAT_MESSAGES = 1000
MAX_CHAT_PARTS = 100
MAX_CASE_CHARS = 200
MAX_FRAME_INDEX = 1_000_000

MAX_WATCHES = 8
MAX_WATCH_NAME_CHARS = 100
MAX_LIVE_MESSAGE_BYTES = 16 * MIB
# A live session's messages: on average in a second, and in one burst.
MAX_LIVE_MESSAGE_RATE, MAX_LIVE_MESSAGE_BURST = 250, 2000
# A live session ends when its client sends nothing, or takes nothing, for this long.
LIVE_IDLE_SECONDS, LIVE_SEND_SECONDS = 120, 5

# VL-Uncertainty's five pairs of a blur radius and a temperature for rewording the question.
PERTURBATIONS = ((0.6, 0.1), (0.8, 0.2), (1.0, 0.3), (1.2, 0.4), (1.4, 0.5))
# Of one piece of evidence that a signal asked for, as JSON.
MAX_EXTRA_BYTES = MIB
