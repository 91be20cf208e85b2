//! Makes git repositories in a world.

use super::World;

impl World {
    /// Writes a git config for the world's user that holds only a name and an address, which a commit needs.
    pub fn set_git_identity(&self) {
        self.write(self.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    }

    /// Does what [`Self::set_git_identity`] does, and commits whatever the workspace holds to the branch `main` of a
    /// new repository.
    #[track_caller]
    pub fn commit_all(&self) {
        self.set_git_identity();
        self.sh("git init -q -b main && git add -A && git commit -q --allow-empty -m one").ok();
    }
}
