"""marcelm/cutadapt 843: sequali 1.0.0's wheels were compiled without optimisation."""

import io

from sequali import FastqParser, QCMetrics

reads = b"".join(b"@r%d\n%s\n+\n%s\n" % (i, b"ACGTTGCAAG" * 15, b"I" * 150) for i in range(5000))


def time_metrics():
    metrics = QCMetrics()
    for records in FastqParser(io.BytesIO(reads)):
        metrics.add_record_array(records)
    return metrics.number_of_reads
