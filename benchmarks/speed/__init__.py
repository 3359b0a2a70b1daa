"""Time rstyolo beside the baselines, on the same inputs and cores. Run it on an idle machine."""
