"""A bootstrap comparison, and a matrix at a new score, against hotcoco on COCO-sized input."""

import itertools

import hotcoco

import hitmiss as hm
from benchmarks import workloads
from benchmarks.timing import race_calls, report_ratio

RESAMPLES = 50


def hotcoco_run(truth_path, predictions_path):
    truth = hotcoco.COCO(str(truth_path))
    run = hotcoco.COCOeval(truth, truth.load_res(str(predictions_path)), "bbox")
    run.evaluate()
    return run


def main():
    models = (
        workloads.files(workloads.coco_sized),
        workloads.files(workloads.coco_sized, model_seed=2),
    )
    ours = [hm.evaluate_detection(*paths) for paths in models]
    theirs = [hotcoco_run(*paths) for paths in models]
    seconds = race_calls(
        {
            "hitmiss": lambda: hm.compare(*ours, resamples=RESAMPLES),
            "hotcoco": lambda: hotcoco.compare(*theirs, n_bootstrap=RESAMPLES),
        },
        rounds=3,
    )
    print(f"Comparing two models with {RESAMPLES} resamples, setting up included")
    for name, taken in seconds.items():
        print(f"  {name:8} {1000 * taken / RESAMPLES:6.1f} ms per resample")
    report_ratio("faster than hotcoco", seconds["hotcoco"] / seconds["hitmiss"], at_least=3)

    for lowest in (0.25, 0.01):
        our_scores, their_scores = itertools.tee(itertools.count(lowest, 0.001))
        seconds = race_calls(
            {
                "hitmiss": lambda scores=our_scores: ours[0].confusion(next(scores)),
                "hotcoco": lambda scores=their_scores: theirs[0].confusion_matrix(
                    min_score=next(scores)
                ),
            }
        )
        print(f"A matrix at a new score near {lowest}")
        for name, taken in seconds.items():
            print(f"  {name:8} {1000 * taken:6.1f} ms")
        report_ratio("time to hotcoco's", seconds["hitmiss"] / seconds["hotcoco"], at_most=1)


if __name__ == "__main__":
    main()
