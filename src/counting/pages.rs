//! Answers questions in one pass over a ledger's pages.

use super::question::{Answer, Question, Sample, Sorter, Subject};
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::base::progress::{self, Stage};
use crate::ledger::{Entry, Ledger, Page, Truth};
use crate::matching::Lanes;

/// The most that the threads' tables take together. Where they are large, fewer threads count.
const TABLE_BYTES: usize = 1 << 28;

/// Questions for a shard, which may lack some of the classes that they number.
pub struct ShardQuestions {
    /// Of all classes, ascending.
    pub(crate) labels: Vec<Id>,
    pub(crate) questions: Vec<Question>,
}

impl ShardQuestions {
    pub fn answers(&self, shard: &Ledger, workers: Workers) -> Result<Vec<Answer>> {
        let (classes, _) = shard.number_classes()?;
        let positions: Vec<usize> =
            classes.iter().map(|class| self.labels.partition_point(|label| *label < class.label)).collect();
        count(shard, &|class| positions[class], self.labels.len(), &self.questions, workers)
    }
}

/// For a ledger that has all of the `classes`.
pub fn answers(
    ledger: &Ledger,
    classes: usize,
    questions: &[Question],
    workers: Workers,
) -> Result<Vec<Answer>> {
    progress::begin(Stage::Counted, ledger.predictions());
    count(ledger, &|class| class, classes, questions, workers)
}

/// The questions about one subject, which share the work of finding its samples.
struct Topic {
    subject: Subject,
    /// For each class, and lastly for any class: the questions about it, and the last key that they reach.
    classes: Vec<(Vec<usize>, u64)>,
}

fn count(
    ledger: &Ledger,
    position: &(dyn Fn(usize) -> usize + Sync),
    classes: usize,
    questions: &[Question],
    workers: Workers,
) -> Result<Vec<Answer>> {
    let mut topics: Vec<Topic> = Vec::new();
    for (number, Question { subject, classes: about, edges, .. }) in questions.iter().enumerate() {
        let topic = topics.iter().position(|topic| topic.subject == *subject).unwrap_or_else(|| {
            topics.push(Topic { subject: *subject, classes: vec![Default::default(); classes + 1] });
            topics.len() - 1
        });
        for (asked, last) in &mut topics[topic].classes[about.clone()] {
            asked.push(number);
            *last = edges[edges.len() - 1].max(*last);
        }
    }
    let sorters: Vec<_> = questions.iter().map(Sorter::new).collect();
    let (lanes, blank) =
        (ledger.protocol.lanes(), || questions.iter().map(Question::blank).collect::<Vec<_>>());
    let bytes: usize = questions.iter().map(Question::table_bytes).sum();
    let threads = ledger.fold_pages(
        workers.sized(TABLE_BYTES, bytes.max(1)),
        || (blank(), Sampler::default()),
        |(answers, sampler), page, numbers| {
            let class = |number: u32| position(numbers[number as usize] as usize);
            for topic in &topics {
                sampler.each_class(page, &class, topic, &lanes, &mut |class, samples| {
                    for &number in &topic.classes[class].0 {
                        sorters[number].add(class, samples, &mut answers[number]);
                    }
                });
            }
            Ok(())
        },
    )?;
    Ok(threads.into_iter().map(|(answers, _)| answers).reduce(Answer::add_all).unwrap_or_else(blank))
}

/// Finds a page's samples, in buffers that it keeps.
#[derive(Default)]
struct Sampler {
    samples: Vec<Sample>,
    /// By the page's images. All are blank between classes.
    images: Vec<ImageSample>,
}

#[derive(Clone, Copy, Default)]
struct ImageSample {
    /// The complement of the top prediction's key, so that 0 stands for none.
    top: u64,
    has_truth: bool,
    positive: bool,
}

/// A class, and either its predictions or its truths on one page.
type Share<'a> = (usize, &'a [Entry], &'a [Truth]);

impl Sampler {
    /// Visits the samples of each class that the topic asks about.
    fn each_class(
        &mut self,
        page: &Page,
        class: &dyn Fn(u32) -> usize,
        topic: &Topic,
        lanes: &Lanes,
        visit: &mut dyn FnMut(usize, &[Sample]),
    ) {
        let is_asked = |class: usize| !topic.classes[class].0.is_empty();
        let entries = page.entries.classes().map(|(number, entries)| (class(number), entries, &[][..]));
        if let Subject::Predictions(threshold) = topic.subject {
            let lane = (lanes.locate(0, threshold), lanes.words());
            for (class, entries, _) in entries.filter(|share| is_asked(share.0)) {
                visit(class, self.of_predictions(page, entries, lane, topic.classes[class].1));
            }
            return;
        }
        let truths = page.truths.classes().map(|(number, truths)| (class(number), &[][..], truths));
        let mut shares: Vec<Share> = entries.chain(truths).collect();
        // Two spellings on a page can be one class, so a class may have more than two shares.
        shares.sort_by_key(|share| share.0);
        let of_classes = shares.chunk_by(|a, b| a.0 == b.0).map(|shares| (shares[0].0, shares));
        for (class, shares) in of_classes.chain([(topic.classes.len() - 1, &shares[..])]) {
            if is_asked(class) {
                visit(class, self.of_images(page, shares, topic.subject == Subject::Images));
            }
        }
    }

    fn of_predictions(
        &mut self,
        page: &Page,
        entries: &[Entry],
        ((word, bit), words): ((usize, usize), usize),
        last: u64,
    ) -> &[Sample] {
        if self.samples.len() < entries.len() {
            self.samples.resize(entries.len(), (0, false));
        }
        let mut count = 0;
        for entry in entries {
            let key = falling(entry.score);
            if key <= last {
                let hit = entry.is_hit(bit, |number| page.matched(number, words).1[word]);
                self.samples[count] = (key, hit == Some(true));
                count += usize::from(hit.is_some());
            }
        }
        &self.samples[..count]
    }

    /// The images that have a prediction among the shares or, unless `scored`, those that have a truth.
    fn of_images(&mut self, page: &Page, shares: &[Share], scored: bool) -> &[Sample] {
        let Self { samples, images } = self;
        images.resize(page.images.len().max(images.len()), ImageSample::default());
        samples.clear();
        let place = |image: u32| image as usize - page.images.start;
        let entries = || shares.iter().filter(|_| scored).flat_map(|share| share.1);
        let truths = || shares.iter().flat_map(|share| share.2);
        truths().for_each(|truth| {
            let image = &mut images[place(truth.image)];
            (image.has_truth, image.positive) = (true, image.positive || truth.counts_in(0));
        });
        entries().for_each(|entry| {
            let top = &mut images[place(entry.image)].top;
            *top = (!falling(entry.score)).max(*top);
        });
        entries().for_each(|entry| {
            let ImageSample { top, has_truth, positive } = std::mem::take(&mut images[place(entry.image)]);
            samples.extend((top != 0 && positive == has_truth).then_some((!top, positive)));
        });
        truths().for_each(|truth| {
            let ImageSample { has_truth, positive, .. } = std::mem::take(&mut images[place(truth.image)]);
            samples.extend((has_truth && !scored).then_some((0, positive)));
        });
        samples
    }
}
