"""The bumpbench command with shorter trials and rounds. The tests plant large changes, and assert no times."""

from bumpbench.main import main
from bumpbench.study.measure import rounds

rounds.TRIAL_WARM_SECONDS = 0.05
rounds.LONG_ROUND_SECONDS = rounds.BRIEF_ROUND_SECONDS = 0.02
rounds.TURN_SECONDS = 0.002
main()
