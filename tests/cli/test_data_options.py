import pytest
from helpers import decode_triples, write_file

import gnnkg


@pytest.mark.filterwarnings("ignore:This run does not beat")
@pytest.mark.parametrize("time_format, latest", [("%d/%m/%Y", "01/10/2024"), ("%m/%d/%Y", "10/01/2024")])
def test_time_format_orders_ambiguous_dates(cli, time_format, latest):
    dates = [f"{n:02}/{11 - n:02}/2024" for n in range(1, 11)]
    rows = [f"e{n},links,e{(n + step) % 30},{date}\n" for step, date in enumerate(dates, 1) for n in range(30)]
    write_file("edges.csv", "head,relation,tail,date\n" + "".join(rows))
    options = "--split-by", "date", "--time-format", time_format
    cli("train", "edges.csv", *options, "--model", "distmult", "--epochs", 1, "--out", "run")
    data = gnnkg.load("run").data
    assert decode_triples(data, data.test) == {tuple(row.split(",")[:3]) for row in rows if latest in row}
