"""Print the Markdown tables of docs/performance.md, a row at a time."""


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")


def format_number(value):
    """Return `value` rounded to three significant digits, with thousands separators."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"
