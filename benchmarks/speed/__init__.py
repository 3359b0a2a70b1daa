"""Time rstyolo beside its peers, on the same inputs and cores. Run it on an idle machine."""
