//! Deals jobs into lanes, so that those of one lane do not overlap.

/// When each lane's latest job ends.
#[derive(Default)]
pub struct Lanes(Vec<u64>);

impl Lanes {
    /// Puts a job into the first lane that is free at its start, and returns that.
    pub fn place(&mut self, start: u64, took: u64) -> usize {
        let lane = self.0.iter().position(|&end| end <= start).unwrap_or(self.0.len());
        self.0.resize(self.0.len().max(lane + 1), 0);
        self.0[lane] = start + took;
        lane
    }
}
