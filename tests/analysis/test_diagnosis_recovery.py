"""Planted values come back, and ordinary test takers are flagged at the stated rate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ultracat.irt.abilities import Abilities, concept_ability, overall_ability
from ultracat.irt.bank import About
from ultracat.irt.concept_scores import ConceptScores
from ultracat.irt.curves import eap_ability, information, probability, sigmoid
from ultracat.irt.fitting import Responses, fit_bank
from ultracat.irt.lapses import lapses
from ultracat.irt.person_fit import lz_star, person_fit
from ultracat.irt.population import MIDDLE, TOP, Population

ITEMS = 400
ALL = np.arange(ITEMS)
SLOPES = np.random.default_rng(1).lognormal(0.5, 0.25, ITEMS)
DIFFICULTIES = np.random.default_rng(2).normal(0, 1.4, ITEMS)


def answers(abilities, seed, guess=0.0, slip=0.0):
    known = sigmoid(SLOPES * (np.asarray(abilities)[:, None] - DIFFICULTIES))
    return (np.random.default_rng(seed).random(known.shape) < known * (1 - slip) + (1 - known) * guess) * 1.0


def people(count, seed):
    return np.random.default_rng(seed).normal(size=count)


@pytest.fixture(scope="module")
def seen():
    return answers(people(600, 3), 4)


@pytest.fixture(scope="module")
def population(seen):
    names = [str(number) for number in range(len(seen))]
    return Population(fit_bank(Responses(names, names[:ITEMS], seen, [()] * ITEMS), About("2pl")))


def test_planted_guessing_and_slipping_are_recovered_and_covered(population):
    rows = answers(0.7 * people(60, 5), 6, guess=0.1, slip=0.3)
    values, lows, highs = np.array([lapses(population, ALL, row, 0) for row in rows]).T
    planted = np.array([[0.1], [0.3]])
    assert np.median(values, axis=1) == pytest.approx((0.1, 0.3), abs=0.03)
    assert (((lows <= planted) & (planted <= highs)).mean(1) >= 0.88).all()
    assert (np.median(highs - lows, axis=1) < 0.25).all()


def test_a_careful_test_taker_neither_guesses_nor_slips(population):
    values, lows, _ = np.array([lapses(population, ALL, row, 0) for row in answers(people(25, 7), 8)]).T
    assert np.median(values) < 0.01
    assert (lows < 1e-9).mean() >= 0.9


@pytest.mark.parametrize("length", [20, 150])
def test_ordinary_test_takers_are_flagged_at_the_stated_rate(population, length):
    rows = answers(people(300, 9), 10)[:, :length]
    p = np.array([person_fit(population, ALL[:length], row, seed)[1] for seed, row in enumerate(rows)])
    assert 0.015 <= (p <= 0.05).mean() <= 0.08


def test_adaptive_choice_does_not_raise_false_alarms(population):
    curves, alarms = population.bank.curves, []
    for seed, row in enumerate(answers(people(150, 11), 12)):
        asked = ALL[:0]
        while len(asked) < 30:
            gains = information(curves, eap_ability(curves.of(asked), row[asked]).value)
            gains[asked] = -1
            asked = np.append(asked, np.argsort(-gains)[:3])
        alarms.append(person_fit(population, asked, row[asked], seed, chosen=True)[1] <= 0.05)
    assert np.mean(alarms) <= 0.08


def test_solving_hard_items_and_missing_easy_ones_is_flagged(population):
    upside_down = (DIFFICULTIES[:20] > np.median(DIFFICULTIES[:20])) * 1.0
    statistic, p = person_fit(population, ALL[:20], upside_down, 0)
    assert statistic < -3
    assert p < 0.01
    assert person_fit(population, ALL[:20], 1 - upside_down, 0)[1] > 0.5
    assert all(person_fit(population, ALL, row, 0)[1] <= 0.05 for row in answers(people(10, 13), 14, 0.1, 0.3))


def test_lz_star_is_standard_under_its_own_model(population):
    curves = population.bank.curves.of(ALL[:60])
    chances = probability(curves, people(2000, 15))
    statistics = lz_star(curves, (np.random.default_rng(16).random(chances.shape) < chances) * 1.0)
    assert (statistics.mean(), statistics.std()) == pytest.approx((0, 1), abs=0.15)


def test_abilities_cover_the_truth_overall_and_on_a_concept_that_departs(population):
    curves, concept, draw = population.bank.curves, ALL < 40, np.random.default_rng(17)
    table, covered = Abilities(curves), []
    for ability, gap in zip(people(200, 18), draw.normal(0, 0.7, 200), strict=True):
        chances = np.where(concept, probability(curves, ability + gap), probability(curves, ability))
        scores = (draw.random(ITEMS) < chances) * 1.0
        overall = overall_ability(table.log_likelihood(scores, ~concept))
        own = concept_ability(table.log_likelihood(scores, concept), table.log_likelihood(scores))
        covered.append((overall.low <= ability <= overall.high, own.low <= ability + gap <= own.high))
    assert np.mean(covered, axis=0) == pytest.approx((0.95, 0.95), abs=0.04)


def test_a_concept_far_below_the_others_is_covered_from_chosen_items(population):
    tags, draw, covered = ALL[:, None] % 5 == np.arange(5), np.random.default_rng(19), []
    for ability in 0.7 * people(50, 20):
        scores = (draw.logistic(size=ITEMS) < SLOPES * (ability - DIFFICULTIES) - 3 * tags[:, 0]) * 1.0
        # Items that suit its overall level, as an adaptive test asks.
        asked = np.argsort(np.argsort(np.abs(DIFFICULTIES - ability))) < 100
        model = ConceptScores(population.bank, ALL, tags, np.full(ITEMS, 1 / ITEMS), np.where(asked, scores, np.nan))
        estimates = [(model.of(own / own.sum()), scores[own].mean()) for own in tags.T[:2]]
        covered.append([estimate.low <= truth <= estimate.high for estimate, truth in estimates])
    assert (np.mean(covered, axis=0) >= 0.88).all()


def test_the_groups_match_the_answers_that_the_bank_no_longer_holds(population, seen):
    fifths = np.array_split(seen[np.argsort(seen.mean(1))], 5)
    for quantiles, fifth in ((TOP, fifths[4]), (MIDDLE, fifths[2])):
        assert population.group(quantiles).mean() == pytest.approx(fifth.mean(), abs=1e-3)
        assert population.group(quantiles)[:30].mean() == pytest.approx(fifth[:, :30].mean(), abs=0.015)
    part = seen[:, :30].mean(1)
    for score in (0.3, 0.5, 0.7):
        [found] = population.percentiles(np.array([score]), (ALL < 30) / 30)
        assert found == pytest.approx((np.sign(np.round(score - part, 9)).mean() + 1) / 2, abs=0.03)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=5, max_size=40))
def test_any_scores_give_ordered_finite_figures(population, given_scores):
    scores, rows = np.array(given_scores), ALL[: len(given_scores)]
    for lapse in lapses(population, rows, scores, 0):
        assert 0 <= lapse.low <= lapse.value <= lapse.high <= 1
    statistic, p = person_fit(population, rows, scores, 0)
    assert np.isfinite(statistic)
    assert 0 < p <= 1
    curves = population.bank.curves.of(rows)
    ability = overall_ability(Abilities(curves).log_likelihood(scores))
    assert ability.low < ability.mean < ability.high
    assert ability.mean == pytest.approx(eap_ability(curves, scores).value, abs=0.005)
