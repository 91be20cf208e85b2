//! Collects figures by row, contender and round, and prints each median with the lowest and the highest.

/// Returns how many rounds to run, which `GRINTA_BENCH_ROUNDS` may set.
pub fn rounds() -> usize {
    std::env::var("GRINTA_BENCH_ROUNDS").map_or(5, |rounds| rounds.parse().expect("a number"))
}

#[derive(Default)]
pub struct Table(Vec<(&'static str, &'static str, f64)>);

impl Table {
    pub fn add(&mut self, row: &'static str, contender: &'static str, figure: f64) {
        self.0.push((row, contender, figure));
    }

    /// Prints every row, with the ratio of the first contender to each other. A ratio is of two figures from the same
    /// round.
    pub fn print(&self) {
        let rows = distinct(self.0.iter().map(|(row, ..)| *row));
        let contenders = distinct(self.0.iter().map(|(_, contender, _)| *contender));
        for row in rows {
            println!("  {row}");
            let ours = self.figures(row, contenders[0]);
            println!("      {:<10} {}", contenders[0], spread(ours.clone(), 1));
            for rival in &contenders[1..] {
                let theirs = self.figures(row, rival);
                if !theirs.is_empty() {
                    let ratios = ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect();
                    println!("      {rival:<10} {:<32} ratio {}", spread(theirs, 1), spread(ratios, 3));
                }
            }
        }
    }

    fn figures(&self, row: &str, contender: &str) -> Vec<f64> {
        let cell = self.0.iter().filter(|(of_row, of_contender, _)| (*of_row, *of_contender) == (row, contender));
        cell.map(|(.., figure)| *figure).collect()
    }
}

fn distinct(names: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn spread(mut figures: Vec<f64>, digits: usize) -> String {
    figures.sort_by(f64::total_cmp);
    let [median, lowest, highest] = [figures.len() / 2, 0, figures.len() - 1].map(|index| figures[index]);
    format!("{median:.digits$} ({lowest:.digits$} to {highest:.digits$})")
}
