"""The numbers that decide a refusal or a student's status, each with its reason.

Sizes that only bound memory are in `core/budget.py`.
"""

# --- Privacy ---

# A value, a mean or a cohort that fewer people share could single one of them out, so it is not kept or
# shown.
FEWEST_PEOPLE = 5

# --- A cohort's feed (core/coverage.py and core/feed.py) ---
# The three shares are of what the quietest cohorts of training would show over the same periods.

# Periods are quiet below this share of the active students. Healthy cohorts differ by about a factor of two.
QUIET_SHARE = 1 / 3
# A cohort's log is empty below this share of the students with any event, which leaves room for test
# accounts.
EMPTY_SHARE = 1 / 10
# Quiet periods below this share are an outage and no holiday, since a few students work on any holiday.
OUTAGE_SHARE = 1 / 100
# Quiet periods count only if a cohort half as active as expected would show so few this rarely, by chance.
QUIET_BY_CHANCE = 1e-3
QUIET_TEST_ACTIVITY = 1 / 2
# A log can be called empty only where at least this many students should have had an event.
FEWEST_EXPECTED_STUDENTS = 4
# A log that begins up to this many periods after its course is not late, as courses often start slowly.
SLOW_START_PERIODS = 2
# A smaller cohort gives too noisy a share to learn a norm from, or to be judged without one.
SMALLEST_TYPICAL_COHORT = 20
# The share active in one period is lower than the share ever active, and needs more students to be measured.
SMALLEST_COHORT_BY_PERIOD = 100
# "The quietest cohorts" are this quantile of them, so that one broken training cohort does not set the norm.
QUIETEST_QUANTILE = 0.1
# A value with this share of training's events, such as one source, is watched as a feed of its own.
WATCHED_SHARE = 0.15
# No course can do without a value that had this share. It may lack a smaller one from its start.
VITAL_SHARE = 0.4
# A course that shows less than this share of such a smaller value is taken to make little use of it.
LITTLE_USE_SHARE = 2 / 3
# Fewer training cohorts cannot show how far courses differ in their use of a value.
FEWEST_COHORTS_TO_COMPARE = 3
# Where fewer than this share are active in such a cohort's quietest period, it has events only at deadlines.
STEADY_ACTIVE_SHARE = 0.01
# So it has if only strays are active at first, and then this share have their first event within two periods.
DEADLINE_REACHED_SHARE = 0.5
# Until this share of a cohort has had an event, those who have are strays, and another cohort may have none.
STRAY_REACHED_SHARE = 0.1

# --- Tonight's counts against earlier ones (core/comparisons.py, spark/checks/counts.py) ---

# A count that falls short does so by at least this many, as a smaller difference could be chance.
FEWEST_MISSING = 20
# It must also be under some share of what is expected. This one is next to none, with room for a few strays.
NEXT_TO_NONE_SHARE = 0.02
# A student has lost their events if over this share of them have vanished. Corrections remove only a few.
LOST_EVENTS_SHARE = 0.5
# The share for all the other students' events together, in the periods that a stored night has counted.
SHRUNK_LOG_SHARE = 0.9
# The share for the students whose events in those periods have not exactly doubled.
NOT_DOUBLED_SHARE = 0.5
# One period can show a doubled log only if this many of its cells have a count over the second number.
FEWEST_LARGE_COUNTS = 5
LARGEST_REGULAR_COUNT = 6
# The share for the rows that have a key.
KEYED_ROWS_SHARE = 0.98
# Rows with no key are routine up to this many times their earlier share, since they dominate a term's start.
ROUTINE_KEYLESS_FACTOR = 10
# The share for the students with any event, where no cohort is named. Years differ by a few in a hundred.
ACTIVE_STUDENTS_SHARE = 0.9
# That is compared only once this share should have had an event, as until then it depends on the deadlines.
MOSTLY_REACHED_SHARE = 0.85

# --- Cohorts that `students.where` cuts (spark/checks/cuts.py) ---

# A cohort is as good as whole with this share of its students. Courses differ a little in their staff.
WHOLE_COHORT_SHARE = 0.85
# Where training's `where` cut cohorts too, as of auditors, tonight's may keep this part of its share.
ROUTINE_CUT_SHARE = 0.5
# A cut is uneven if the kept students' mean activity is this many standard deviations from the whole
# cohort's, after allowing this many standard errors for chance. A smaller shift hardly moves a probability.
UNEVEN_CUT_SHIFT = 0.2
UNEVEN_CUT_STANDARD_ERRORS = 3

# --- The whole feed (spark/checks/feed.py) ---

# Report a stall when students × silence ÷ `max_lag` reaches this. A few students can all be silent by chance.
STALL_STUDENT_LAGS = 20
# A source with no `max_lag` of its own may also be silent for this many times its longest earlier silence.
LONGER_SILENCE = 1.5
# With fewer active students than this, the rows of staff and strangers also show that the feed is alive.
FEWEST_ACTIVE_STUDENTS = 10
# Up to this many students' events are strays, if they come this many times `max_lag` after everyone else's.
MOST_STRAY_STUDENTS = 3
STRAY_LAGS = 3
# A run is refused if over this share of the students in running courses are `no_data`: few lists could be
# made.
MOST_NO_DATA_SHARE = 0.5

# --- Keys (spark/checks/keys.py) ---

# Fewer matches could be members of staff whose keys happen to be like those of idle students.
FEWEST_LOOKALIKE_KEYS = 3
# It takes more where neither key holds the other, since staff are often numbered as students are: T001, S001.
FEWEST_KEYS_WITH_OTHER_LETTERS = 10
# Of the unknown keys of one shape that chance does not explain, over this share must be like an idle
# student's, or they are other people. The second share, of all of them, is enough where one key holds
# the other.
LOOKALIKE_SHARE = 0.5
LOOKALIKE_SHARE_BEYOND_DOUBT = 0.9
# More students than expected are idle if the excess passes all three: a share, standard deviations and a
# count.
IDLE_EXCESS_SHARE = 0.04
IDLE_EXCESS_DEVIATIONS = 4
IDLE_EXCESS_STUDENTS = 10
# Unfamiliar keys explain that excess if there are at least this many of them for each student in it.
UNFAMILIAR_KEYS_PER_IDLE_STUDENT = 0.5

# --- The values of a category (spark/checks/values.py) ---

# The log does not fit the model where known values have fallen below this part of their share in training.
KNOWN_VALUES_FLOOR = 0.5
# A column that is filled on fewer rows, such as a grade early in a course, may hold only odd values.
SPARSE_COLUMN_SHARE = 0.01
# A column that was filled on more of training's rows may not be wholly blank.
USUALLY_FILLED_SHARE = 0.5
# New values are named only where the vocabulary held this share of training's events. Otherwise they are
# routine.
CLOSED_VOCABULARY_SHARE = 0.9
# A value has vanished if this much of it was expected, in log(1 + events): about forty students with one
# each.
VANISHED_VALUE_AMOUNT = 30

# --- Unusual cohorts (spark/checks/drift.py) ---

# A cohort is unusual if it lies this many of the students' standard deviations beyond training's furthest,
# after allowing this many standard errors for chance.
UNUSUAL_SHIFT = 0.3
UNUSUAL_STANDARD_ERRORS = 3

# --- The roster (spark/roster_counts.py, spark/windows.py, spark/checks/labels.py) ---

# In OULAD up to a fifth of a course withdraws before it starts. Over a third, the exit date is a placeholder.
MOST_EARLY_EXITS = 1 / 3
# Fewer early exits than this could be real on any roster.
FEWEST_EARLY_EXITS = 20
# Students do withdraw before their course begins, but not this many years before: such a date stands for
# none.
PLACEHOLDER_EXIT_YEARS = 5
# A course's end as a count of days or hours is far below this, and as an epoch or yyyymmdd it is above.
SMALLEST_DATE_NUMBER = 1e7
# With this share of a cohort unlabelled, a class that has no label at all is taken to be waiting for it.
STILL_WAITING_SHARE = 0.2
# With any at all unlabelled, it is too, if the other cohorts' outcomes would give none of it this rarely.
ONE_CLASS_BY_CHANCE = 1e-3
# A start is doubted where nobody's events count, and at least this share of the students have earlier ones.
EARLY_STUDENTS_SHARE = 0.5
# More combinations of cohort, label and course length than this mean that one of those columns is an id.
MOST_ROSTER_GROUPS = 200_000

# --- A window that holds its outcome (core/validate/leakage.py) ---

# A class's silence is no accident if this many of its students should have had an event. Chance gives none
# about once in 20,000 times.
FEWEST_MISSED_STUDENTS = 10
# A class that has faded is still expected to be this active, beside the other. On the last days of the KDD
# logs, dropouts are.
LEAST_RELATIVE_ACTIVITY = 0.1

# --- Attributes (core/predict/attributes.py) ---

# A column is a number if this share of its values are, since it may hold the odd word, such as "unknown".
NUMERIC_ATTRIBUTE_SHARE = 0.95
# A column of at least this many whole numbers, all different, is an id.
FEWEST_VALUES_OF_AN_ID = 100

# --- Limits ---

# A weight above this is unreadable, so that no sum of weights can overflow.
HEAVIEST_WEIGHT = 1e100
# The driver holds each class's tensor several times over, within `core.budget.DRIVER_BYTES`.
MAX_CELLS = 5_000_000
# An evaluation has figures for each value of a `--by` column, and a column with more values is probably an
# id.
MOST_SLICES = 1_000
# Each replayed night scores every running course, so more would take as long as years of nightly runs.
MOST_REPLAYED_NIGHTS = 5_000
# In numeric time each origin has nights of its own, up to as many origins as a year has days.
MOST_ORIGINS_WITH_THEIR_NIGHTS = 366

# --- Limits of a config (config/) ---

# The longest that each kind of mode may be. A tensor's cells are the product of its modes' lengths, and each
# position is named in model.json, so a longer mode is refused before any data is read.
MAX_VALUES = 5_000
MAX_PERIODS = 10_000
MAX_BINS = 100
# Each mode multiplies the cells of a tensor, so more would leave every mode only a few values.
MAX_MODES = 8
# Each attribute adds inputs to the head of every horizon, and these are trained on the driver.
MAX_ATTRIBUTES = 20
# The solver runs on the driver, and its time grows with the levels, the rank of each, and the restarts.
MAX_LEVELS = 6
MAX_RANK = 32
MAX_RESTARTS = 256
# The default of `events.max_unreadable`. Real logs have a few bad rows; more suggests that a format changed.
DEFAULT_MAX_UNREADABLE_SHARE = 0.01
# How long a feed may be silent unless `events.max_lag` says otherwise. Two days let one nightly load be late.
DEFAULT_MAX_LAG_SECONDS = 2 * 86_400
# The default `lead`, with dates and where time is a number. Courses open a few weeks before they start, and
# events from much earlier may belong to another course.
DEFAULT_LEAD_SECONDS = 28 * 86_400
DEFAULT_LEAD_STEPS = 4

# --- Times and numbers written as text (spark/columns/) ---

# How many rows are read to learn how a table is written. Few enough to cost one short task, and enough
# that a few stray values do not decide.
FIRST_ROWS = 1_000
# A column counts as having numeric dates if more than this share of its first values are such. A stray one
# among other forms is one unreadable row, and must not get the whole table refused as ambiguous.
MAX_STRAY_DATE_SHARE = 0.01
# So many rows with day and month the other way round are no slip of the hand, and others among them will be
# misread unseen.
MIN_SWAPPED_ROWS = 3
# Any day of a month is within this many days of one over 12, whose order is sure. A date that is further from
# every such day is no part of a running log.
MAX_DAYS_TO_A_SURE_DATE = 14
# A file with fewer days could have them on the same day of different months by chance.
MIN_SCATTERED_DAYS = 3
# A text column in a sum is taken for dates if more than this share of its first values look like dates.
# A majority decides, so that a stray value does not change how the column is read.
MIN_DATE_SHARE_IN_SUM = 0.5
# A column has a decimal mark if this share of the values that fit only one mark agree on it. It is under 1
# so that a few mistyped values do not leave "1,250" unreadable.
MIN_DECIMAL_MARK_AGREEMENT = 0.9
# A value is taken for a time in an unknown form only if it has this many numbers in it. One with fewer is
# more likely a placeholder, such as "0" or "never", which is no reason to refuse the column.
MIN_NUMBERS_IN_A_TIME = 2

# --- Files (io/sources/) ---

# A quote that stays open for more lines than this is a stray one. The limit bounds the lines held in memory.
MAX_LINES_IN_A_RECORD = 1_000
# If more of a record's lines than this look like whole rows, they are rows that two stray quotes have joined.
MAX_ROW_LIKE_LINES_IN_A_RECORD = 1
# Python's default limit of 128 kB would turn a long answer to a quiz into a malformed line.
MAX_CELL_CHARACTERS = 2**30
# The header is sought below at most this many rows. Reports put a few lines of titles above their tables.
MAX_TITLE_ROWS = 30
# A file with more columns than this is refused: it is hardly a table, and Spark would be slow to plan it.
MAX_COLUMNS = 10_000
# A column in which over this share of cells have a digit is expected to have one in every row, which helps
# to tell a row from a line of quoted text. The share is below 1 to allow for a few blank or damaged cells.
DIGIT_COLUMN_SHARE = 0.9
# A file is refused if it has this many different rows from the start of another. Equal rows can be real
# events, but so many are not in two files by chance.
REPEATED_ROWS_TO_REFUSE = 20
# A larger workbook is refused, because the driver unpacks all of it in memory.
MAX_WORKBOOK_BYTES = 50_000_000

# --- Whose a place for scores or lists is (workflows/ownership.py) ---

# A roster that lacks over this share of an earlier night's current students is another job's. Leavers do not
# take so many off a roster between two nights.
MOST_STUDENTS_LOST = 1 / 3

# --- Verdicts on patterns (core/patterns/discovery.py and core/validate/) ---

# A pattern recurs if it overlaps its match in a fit to other students this much. Noise seldom does.
RECURRING_OVERLAP = 0.8
# The least lift that matters. With very many students, even a trivial difference would pass the test.
DISTINCTIVE_LIFT = 1.25
# The accepted chance of calling any pattern of a fit distinctive when the classes do not differ.
FAMILY_WISE_ERROR_RATE = 0.05
# A fact is shown only if its z score among classmates is over this. Chance passes about once in 700 times.
CLEAR_Z_SCORE = 3.2
