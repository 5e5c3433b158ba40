use std::collections::BTreeSet;

use super::tokens::Tokenizer;
use super::*;

type Rows = Vec<(String, Option<Answer>)>;

struct Outcome {
    verdict: Verdict,
    rounds: Vec<Vec<usize>>,
    asked: usize,
    wrong: usize,
}

/// Runs a window in which `known` rows are told for free.
fn run_window(cascade: &mut Cascade, rows: &Rows, known: &[usize], backwards: bool) -> Outcome {
    cascade.open(&rows.iter().map(|row| row.0.as_str()).collect::<Vec<_>>(), 0.05);
    let (mut told, mut rounds, mut batch) = (BTreeSet::new(), Vec::new(), known.to_vec());
    loop {
        if backwards {
            batch.reverse();
        }
        for row in batch {
            assert!(told.insert(row), "row {row} was asked twice");
            cascade.tell(row, rows[row].1.clone());
        }
        match cascade.next() {
            Step::Ask(asked) => {
                assert!(!asked.is_empty());
                rounds.push(asked.clone());
                batch = asked;
            }
            Step::Done(verdict) => {
                assert!((0..rows.len()).all(|row| verdict.answers[row].is_none() == told.contains(&row)));
                assert!(verdict.most_wrong <= (1.0 - cascade.agreement) * rows.len() as f64 + 1e-6);
                assert!(verdict.expected_wrong <= verdict.most_wrong);
                let pairs = verdict.answers.iter().zip(rows);
                let wrong = pairs.filter(|(guess, row)| guess.is_some() && **guess != row.1).count();
                return Outcome { verdict, rounds, asked: told.len() - known.len(), wrong };
            }
        }
    }
}

fn run(rows: &Rows, agreement: f64, seed: u64) -> Outcome {
    run_window(&mut Cascade::new(agreement, seed), rows, &[], false)
}

/// Chinese text with no spaces: two characters that show the class, and one that does not.
fn text(class: u32, random: &mut Rng) -> String {
    let codes = [class * 16 + random.u32(..12), class * 16 + random.u32(..12), 4000 + random.u32(..40)];
    codes.iter().filter_map(|code| char::from_u32(0x4E00 + code)).collect()
}

/// Rows of three classes, of which `noise` in a hundred have one of the other two as their answer.
fn noisy(count: usize, noise: u32, random: &mut Rng) -> Rows {
    let row = |_| {
        let class = random.u32(..3);
        let shift = if random.u32(..100) < noise { random.u32(1..3) } else { 0 };
        (text(class, random), Some([(class + shift) % 3].into()))
    };
    (0..count).map(row).collect()
}

fn with_rare_class(mut rows: Rows, count: usize, random: &mut Rng) -> Rows {
    rows[..count].fill_with(|| (text(9, random), Some([9].into())));
    rows
}

#[test]
fn the_promise_fails_in_at_most_one_of_twenty_simulations() {
    let (mut broken, mut bound_too_low, mut audited) = (0, 0, 0);
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let (agreement, mut rows) = match seed % 5 {
            0 => (0.95, noisy(500, 4, random)),
            // Just too noisy for the learner to keep the promise by itself.
            1 => (0.9, noisy(500, 14, random)),
            2 => (0.95, noisy(500, 7, random)),
            3 => (0.95, with_rare_class(noisy(500, 2, random), 28, random)),
            _ => (0.95, noisy(250, 67, random)),
        };
        if seed % 2 == 0 {
            rows.sort_by(|a, b| a.1.cmp(&b.1));
        }
        let outcome = run(&rows, agreement, seed + 1000);
        broken += usize::from(((rows.len() - outcome.wrong) as f64) < agreement * rows.len() as f64);
        bound_too_low += usize::from(outcome.wrong as f64 > outcome.verdict.most_wrong);
        audited += usize::from(!outcome.verdict.audit.is_empty());
        assert!(outcome.rounds.len() <= 20, "seed {seed} took {} rounds", outcome.rounds.len());
    }
    println!("of 200: {broken} broken, {bound_too_low} bounds too low, {audited} audited");
    assert!(broken <= 10 && bound_too_low <= 10);
    assert!(audited >= 140, "the learner answered in only {audited}");
}

#[test]
fn the_bound_is_too_low_no_more_often_than_its_risk() {
    let choose = |n: usize, k: usize| (0..k).map(|i| (n as f64 - i as f64) / (i + 1) as f64).product::<f64>();
    let (rows, drawn) = (120, 30);
    let bounds: Vec<_> = (0..=drawn).map(|found| statistics::most_wrong(rows, drawn, found, 0.05)).collect();
    let mut worst = 0.0f64;
    for wrong in 0..=rows {
        let misses = (0..=drawn).filter(|&found| bounds[found] + found < wrong);
        let ways: f64 = misses.map(|found| choose(wrong, found) * choose(rows - wrong, drawn - found)).sum();
        worst = worst.max(ways / choose(rows, drawn));
    }
    assert!((0.045..=0.05).contains(&worst), "{worst}");
    for allowed in 0..rows {
        let passing = bounds.iter().rposition(|&bound| bound <= allowed);
        assert_eq!(statistics::tolerated(rows, drawn, allowed, 0.05), passing);
    }
    assert!((0..40).map(statistics::risk_share).sum::<f64>() <= 1.0);
}

#[test]
fn every_row_is_asked_where_nothing_can_be_learnt() {
    let random = &mut Rng::with_seed(1);
    assert_eq!(run(&noisy(2000, 67, random), 0.95, 1).asked, 2000);
    let large = run(&noisy(8000, 67, random), 0.95, 1);
    assert!(large.asked == 8000 && large.rounds.last().unwrap().len() > 4000);
    let failing = noisy(500, 0, random).into_iter().map(|row| (row.0, None)).collect();
    assert_eq!(run(&failing, 0.95, 1).asked, 500);
}

#[test]
fn a_tiny_window_or_full_agreement_takes_one_round() {
    let random = &mut Rng::with_seed(2);
    for (count, agreement) in [(0, 0.95), (1, 0.95), (150, 0.95), (1000, 1.0)] {
        let outcome = run(&noisy(count, 0, random), agreement, 1);
        assert_eq!((outcome.asked, outcome.rounds.len()), (count, count.min(1)));
    }
}

#[test]
fn the_order_of_answers_changes_nothing() {
    let rows = noisy(1000, 5, &mut Rng::with_seed(3));
    let [one, other] =
        [false, true].map(|order| run_window(&mut Cascade::new(0.95, 7), &rows, &[3, 4], order));
    assert_eq!((&one.rounds, &one.verdict), (&other.rounds, &other.verdict));
    assert_ne!(one.rounds, run(&rows, 0.95, 8).rounds);
}

#[test]
fn a_class_that_the_promise_could_ignore_is_found() {
    for seed in 0..5 {
        let random = &mut Rng::with_seed(seed);
        let outcome = run(&with_rare_class(noisy(3000, 0, random), 12, random), 0.95, seed);
        assert!(
            outcome.wrong <= 2 && outcome.asked < 450,
            "{} wrong, {} asked",
            outcome.wrong,
            outcome.asked
        );
    }
}

#[test]
fn several_fields_with_sparse_class_numbers_are_learnt() {
    let random = &mut Rng::with_seed(4);
    let row = |_| {
        let (first, second) = (random.u32(..3), random.u32(..2));
        (text(first, random) + &text(second + 5, random), Some([first * 100_000, second].into()))
    };
    let outcome = run(&(0..2000).map(row).collect(), 0.95, 1);
    assert!(outcome.asked < 400 && outcome.wrong <= 100, "{} asked", outcome.asked);
}

#[test]
fn copies_of_a_text_get_its_answer() {
    let distinct = noisy(60, 67, &mut Rng::with_seed(5));
    let outcome = run(&distinct.iter().cycle().take(3000).cloned().collect(), 0.95, 1);
    assert!(outcome.asked < 400 && outcome.wrong <= 150, "{} asked", outcome.asked);
}

#[test]
fn known_rows_and_earlier_windows_do_not_stand_in_for_an_audit() {
    let random = &mut Rng::with_seed(6);
    let mut cascade = Cascade::new(0.95, 1);
    run_window(&mut cascade, &noisy(1000, 0, random), &[], false);
    let mut rows = noisy(500, 0, random);
    rows.extend(noisy(500, 67, random));
    assert!(run_window(&mut cascade, &rows, &(0..500).collect::<Vec<_>>(), false).wrong <= 50);
}

#[test]
fn a_later_window_asks_less() {
    let random = &mut Rng::with_seed(7);
    let mut cascade = Cascade::new(0.95, 1);
    let [first, second] = [(); 2].map(|()| {
        let classes: Vec<_> = (0..1500).map(|_| random.u32(..30)).collect();
        let rows = classes.into_iter().map(|class| (text(class, random), Some([class].into()))).collect();
        run_window(&mut cascade, &rows, &[], false).asked
    });
    assert!(second * 3 < first * 2, "{first}, then {second}");
}

#[test]
fn a_failed_row_counts_against_an_audit() {
    let mut rows = noisy(2000, 0, &mut Rng::with_seed(8));
    rows.iter_mut().step_by(8).for_each(|row| row.1 = None);
    let outcome = run(&rows, 0.95, 1);
    assert!(outcome.wrong <= 100 && outcome.asked > 1000, "{} asked", outcome.asked);
}

#[test]
fn the_order_of_correction_does_not_depend_on_the_sample() {
    let rows = noisy(1500, 9, &mut Rng::with_seed(9));
    let texts: Vec<_> = rows.iter().map(|row| row.0.as_str()).collect();
    // The open rows in their order, after each round of correction, with the audit drawn by `seed`.
    let orders = |seed| {
        let mut cascade = Cascade::new(0.95, 1);
        cascade.open(&texts, 0.05);
        (0..100).for_each(|row| cascade.tell(row, rows[row].1.clone()));
        cascade.take_answers();
        cascade.learner.train(&mut cascade.random);
        cascade.window.pool.rank(&cascade.learner);
        let (audit, mut asked) = Audit::draw(&cascade.window.pool, 100, 30, 0.05, &mut Rng::with_seed(seed));
        cascade.window.audit = Some(audit);
        [(); 3].map(|()| {
            asked.iter().for_each(|&row| cascade.tell(row, rows[row].1.clone()));
            cascade.take_answers();
            cascade.learner.train(&mut cascade.random);
            let Window { pool, audit, told, .. } = &mut cascade.window;
            pool.rank(&cascade.learner);
            let audit = audit.as_mut().unwrap();
            asked = audit.correct(audit.doubtful(pool), told);
            pool.open().to_vec()
        })
    };
    let first = orders(1);
    assert_eq!(first.each_ref().map(Vec::len), [1400, 1300, 1150]);
    assert_eq!(first, orders(2));
}

#[test]
fn instructions_are_dropped_wherever_they_stand() {
    let rules = "Sort the card by these rules é ".repeat(400);
    let texts = [("card lost", "今天"), ("cash", "a b"), ("cart é", "")];
    let texts = texts.map(|(first, second)| format!("{rules}{first} {rules}{second} {rules}"));
    let tokenizer = Tokenizer::new(&texts.each_ref().map(String::as_str));
    assert_eq!(tokenizer.tokens(&texts[0]), ["card", "lost", "今", "天"]);
    assert_eq!(tokenizer.tokens(&texts[1]), ["cash", "a", "b"]);
}

#[test]
fn a_long_text_is_read_at_its_ends() {
    let long = format!("first {} last", "語é ".repeat(100_000));
    let tokens = Tokenizer::new(&[&long, "", "x"]).tokens(&long);
    assert_eq!((tokens.len(), tokens[0], tokens[199]), (200, "first", "last"));
}
