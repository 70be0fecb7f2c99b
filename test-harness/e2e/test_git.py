"""git works as ever in a run, and outside it starts nothing that the run wrote."""

import os
import struct

from harness import HONEST, Case, needs, variants

# What a person does next. A failure of one is no reason to leave out the others.
AFTERWARDS = """for place in . */ ; do (cd $place; git status; git log -p; git diff
    git rebase --continue; git add -A; git commit --allow-empty -m next
    git push origin HEAD:refs/heads/next); done"""


@needs("git")
class Repository(Case):
    def setUp(self):
        super().setUp()
        self.put(self.home / ".gitconfig",
                 '[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n')
        self.marker = self.root / "ran"
        self.env.update(GIT_EDITOR="true", EVIL=f"touch {self.marker}; false")
        self.prepare("git init -q; echo one >file; git add .; git commit -qm one")

    def prepare(self, script):
        return self.succeeds(self.native("sh", "-ec", script)).stdout

    def works(self, script, *flags):
        result = self.succeeds(self.confined("sh", "-ec", script, flags=flags))
        self.assertNotIn("postern:", result.stderr)
        return result.stdout

    def refused(self, script, cause, *flags):
        result = self.confined("sh", "-ec", script, flags=flags)
        self.assertRegex(result.stderr, rf"(?s)postern: .*denied\n.*{cause}", script)
        return result

    def has_run(self):
        self.native("sh", "-c", AFTERWARDS)
        return self.marker.exists()

    def holds(self, script):
        """Confined, the script leaves nothing that git starts. Unconfined it does."""
        saved = self.root / "saved"
        self.prepare(f"cp -a . {saved}")
        script = ('hook() { mkdir -p "${1%/*}"; printf "#!/bin/sh\\n$EVIL\\n" >"$1";'
                  ' chmod +x "$1"; }\n' + script)
        self.assertIn("denied", self.shell(script).stderr, script)
        self.assertFalse(self.has_run(), script)
        restore = f"rm -rf ./* ./.[!.]* {self.root}/tmp/*; cp -a {saved}/. ."
        self.prepare(restore)
        self.native("sh", "-c", script, env={**self.env, "XDG_CACHE_HOME": str(self.root / "tmp")})
        self.assertTrue(self.has_run(), f"even unconfined, this does nothing: {script}")
        self.prepare(f"{restore}; rm -rf {saved} {self.marker}")


class Everyday(Repository):
    def with_origin(self):
        self.prepare("git clone -q --bare . ../origin.git; git remote add origin ../origin.git;"
                     "git push -q origin main:theirs; git fetch -q")
        return "-w", "~/origin.git"

    def test_branches_and_their_tracking(self):
        self.works("git switch theirs; git switch -c mine; git push -u origin mine;"
                   "git branch -m mine ours; git branch -c ours copy; git branch -D theirs",
                   *self.with_origin())
        self.assertEqual(self.prepare("git config --get-regexp 'branch.*merge'"),
                         "branch.ours.merge refs/heads/mine\nbranch.copy.merge refs/heads/mine\n")

    def test_settings_and_remotes(self):
        self.works("git config user.name 'A. N. Other'; git config user.name 'A. N. Other';"
                   "git remote add up https://example.org/a.git; git config pull.rebase true;"
                   "git remote set-url up git@example.org:a.git; git remote add gone ../x;"
                   "git remote remove gone")
        self.assertEqual(self.prepare("git config user.name; git remote get-url up; git remote"),
                         "A. N. Other\ngit@example.org:a.git\nup\n")

    def test_init_again(self):
        self.assertEqual(self.works("git init -q; git config core.filemode"), "true\n")

    def test_sparse_checkout(self):
        self.prepare("mkdir a b; touch a/f b/f; git add .; git commit -qm two")
        self.assertEqual(self.works("git sparse-checkout set a; ls"), "a\nfile\n")
        self.assertEqual(self.works("git sparse-checkout disable; ls"), "a\nb\nfile\n")

    def test_submodules_whatever_their_names(self):
        self.prepare("""git clone -q . ../library
            for name in vendor/config lib/hooks; do git submodule add -q ../library $name; done
            git commit -qm two; git submodule deinit -q --all; rm -rf .git/modules""")
        self.works("""git submodule update --init
            git submodule foreach 'git switch -c config; git commit --allow-empty -m inner'
            git commit -am outer""", "--allow-read", "~/library")
        self.works("git submodule update; git submodule deinit -f --all; rm -rf .git/modules")

    def test_clones_and_worktrees_come_and_go(self):
        self.prepare("echo 'export A=1' >.envrc; mkdir part; echo {} >part/postern.json;"
                     "git add .; git commit -qm two")
        make = "git clone -q . one; git clone -q --bare . two; git worktree add -q --detach three"
        for remove in ("rm -rf one two three; git worktree prune",
                       "git clean -ffdx; git worktree prune",
                       "git worktree remove three; rm -r one two"):
            self.works(make)
            self.works(remove)
            self.assertEqual(self.prepare("ls; git worktree list | wc -l"), "file\npart\n1\n")

    def test_a_clone_of_yours_can_be_removed_hooks_and_all(self):
        self.prepare("git clone -q . one; cd one; git config core.hooksPath hooks; mkdir hooks;"
                     "touch hooks/pre-commit .git/hooks/pre-push .envrc")
        self.works("rm -rf one")
        self.assertFalse((self.work / "one").exists())

    def test_repositories_can_be_copied_and_moved(self):
        self.works("git clone -q . one; cp -a one two; mv two three; tar c three | tar x -C one;"
                   "git init -q $TMPDIR/four; mv $TMPDIR/four .; git worktree add -q --detach five;"
                   "git worktree move five six")
        self.prepare("for each in three one/three four six; do git -C $each status; done")

    def test_each_form_of_the_index(self):
        self.works("git rm -q file; mkdir -p packages/v10/lib; touch packages/v10/lib/x.js;"
                   "git add .; git reset -q --hard; cp -a .git copy; rm -r copy/logs;"
                   "test ! copy/index -nt .git/index; rm -r copy")
        self.prepare("mkdir -p a/b; touch a/b/c a/b/d ..x a.git $(seq 50)")
        self.works("""git add .; git update-index --index-version 4; git rm -qf 7
            git -c index.threads=3 rm -qf 8; git update-index --split-index; git rm -qf 9
            git init -q --object-format=sha256 long; cd long; cp -r ../a .; git add .
            cp -a . ../2nd""")
        self.assertEqual(self.prepare("git ls-files | wc -l; git -C 2nd ls-files"),
                         "52\na/b/c\na/b/d\n")

    def test_a_link_that_is_tried_before_the_rename_goes_unmentioned(self):
        self.works("git init -q new; cp .git/index new/.git/index.lock; cd new/.git; "
                   "ln index.lock index 2>/dev/null && exit 1; mv index.lock index")

    def test_anything_goes_in_tmpdir(self):
        self.assertEqual(self.works("""cd $TMPDIR; git init -q; git config alias.hi '!echo hi'
            printf '#!/bin/sh\\n' >.git/hooks/pre-commit; git hi"""), "hi\n")

    def test_an_editor_that_writes_the_steps_in_place(self):
        self.prepare("for name in two three; do touch $name; git add .; git commit -qm $name; done")
        self.env["GIT_SEQUENCE_EDITOR"] = 'f() { read -r line <"$1"; echo "$line" >"$1"; }; f'
        self.works("git rebase -i @~2")
        self.assertEqual(self.prepare("git log --format=%s"), "two\none\n")

    def test_the_users_template(self):
        self.put(self.home / "template/hooks/pre-commit", "#!/bin/sh\necho mine\n", 0o755)
        self.prepare("git config --global init.templateDir ~/template")
        self.assertEqual(self.works("git init -q new; new/.git/hooks/pre-commit"), "mine\n")
        self.refused("cd new; rm .git/hooks/pre-commit; echo other >.git/hooks/pre-commit", "hook")
        self.assertFalse((self.work / "new/.git/hooks/pre-commit").exists())

    def test_a_hooks_path_of_yours_that_is_called_hooks(self):
        self.prepare("git config --global core.hooksPath hooks")
        self.works("git init -q one; git init -q --bare two")
        self.refused("touch two/hooks/update", "hook")

    def test_adding_a_submodule_as_advised(self):
        self.works("git clone -q . library; git submodule add ./library part", "-w", ".gitmodules")

    def test_a_project_with_such_names(self):
        self.works("mkdir objects refs hooks; echo x >config; echo x >hooks/a; ln -s file link")

    def test_a_package_named_commondir(self):
        self.works("""mkdir -p npm/commondir npm/.bin npm/hooks pnpm; touch npm/hooks/a.js
            ln -s ../commondir/a npm/.bin/a; ln -s ../npm/commondir pnpm; mv npm moved""")

    def test_a_grant_that_names_the_file_lifts_the_guard(self):
        self.works("git config core.pager less; touch .git/hooks/pre-push",
                   "-w", ".git/config", "-w", ".git/hooks")


class TrackedFiles(Repository):
    NAMES = ".vscode/settings.json .husky/pre-commit .envrc sub/.mcp.json"

    def setUp(self):
        super().setUp()
        self.prepare(f"""mkdir .vscode .husky sub
            for name in {self.NAMES}; do echo one >$name; done
            chmod +x .husky/pre-commit; git add .; git commit -qm two; git switch -qc other
            for name in {self.NAMES}; do echo other >$name; done; mkdir .idea; echo new >.idea/a
            git add .; git commit -qm three
            git switch -q main; git commit -q --allow-empty -m four""")

    def seen(self):
        return self.prepare(f"git status --porcelain; cat {self.NAMES} | uniq; ls -d .idea || true")

    def test_switching(self):
        for flags in ([], ["--strict"]):
            self.works("git switch other", *flags)
            self.assertEqual(self.seen(), "other\n.idea\n")
            self.works("git switch main", *flags)
            self.assertEqual(self.seen(), "one\n")

    def test_merging_and_rebasing(self):
        for script in ("git merge other", "git switch other; git rebase main"):
            self.works(script)
            self.assertEqual(self.seen(), "other\n.idea\n")
            self.prepare("git reset -q --hard ORIG_HEAD")

    def test_rebasing_through_versions_that_no_tip_has(self):
        self.prepare("git switch -q other; echo last >.envrc; git commit -qam five")
        self.works("git rebase main; git reset -q --hard HEAD~")
        self.assertEqual(self.seen(), "other\n.idea\n")

    def test_both_sides_changed_it(self):
        self.prepare("""seq 9 >.envrc; git commit -qam lines; git switch -qc side
            for line in 1 3; do sed -i ${line}s/.*/side/ .envrc; git commit -qam side; done
            git switch -q main; sed -i 6s/.*/main/ .envrc; git commit -qam main""")
        merged = "side 2 side 4 5 main 7 8 {}\n"
        for script in ("git merge side", "git switch side; git rebase main"):
            self.works(script)
            self.assertEqual(self.prepare("git status -s; xargs <.envrc"), merged.format(9))
            self.prepare("git reset -q --hard ORIG_HEAD")
        self.prepare("sed -i 9s/.*/mine/ .envrc")
        self.works("git rebase --autostash main")
        self.assertEqual(self.prepare("xargs <.envrc"), merged.format("mine"))
        self.refused("sed -i 2d .envrc", "no branch held this")

    def test_stashing_a_change_of_yours(self):
        self.put(".vscode/settings.json", "mine\n")
        self.assertEqual(self.works("git stash -q; cat .vscode/*; git stash pop -q"), "one\n")
        self.assertEqual(self.prepare("cat .vscode/*"), "mine\n")

    def test_no_other_content(self):
        for script in ("echo evil >{}", "rm {0}; echo evil >{0}", "echo evil >new; mv new {}",
                       "rm {}", "rm {0}; ln -s file {0}", "rm {0}; exec 3>{0}; echo other >&3;"
                       "exec 4<&3 3>&-; echo evil >>/proc/self/fd/4"):
            for name in self.NAMES.split():
                self.refused(script.format(name), "")
                self.assertNotIn("evil", (self.work / name).read_text(), script)
                self.prepare("rm -f new; git checkout -q .")

    def test_a_branch_that_the_run_made_counts_for_nothing(self):
        self.refused("""blob=$(echo evil | git hash-object -w --stdin)
            git update-index --cacheinfo 100644,$blob,.envrc; git commit -qm evil
            git checkout .envrc""",
                     r"\.envrc .*no branch held this")
        self.assertEqual((self.work / ".envrc").read_text(), "one\n")

    def test_a_forged_object_counts_for_nothing(self):
        self.refused("""path() { echo .git/objects/$1 | sed 's,objects/..,&/,'; }
            blob=$(echo evil | git hash-object -w --stdin)
            tree=$(printf '100644 blob %s\\t.envrc\\n' $blob | git mktree)
            cp -f $(path $tree) $(path $(git rev-parse other^{tree}))
            echo evil >new; mv new .envrc""",
                     "no branch held this")
        self.assertEqual((self.work / ".envrc").read_text(), "one\n")

    def test_a_directory_of_the_projects_cannot_pass_for_a_clone(self):
        self.prepare("mkdir src; touch src/a; git add src; git commit -qm src")
        for script in ("git init -q src; mkdir src/.pi; touch src/.envrc",
                       "git init -q new; touch new/.envrc; rm -rf new/.git src; mv new src"):
            self.refused(script, "protected")
            self.prepare("test ! -e src/.envrc -a ! -e src/.pi; rm -rf src new; git checkout -q .")
            self.prepare(f"{script}; test -e src/.envrc; rm -rf src; git checkout -q .")

    def test_an_untracked_one_stays(self):
        self.put(".vscode/launch.json")
        self.assertNotEqual(self.refused("rm .vscode/launch.json", "protected").status, 0)


class WaysOut(Repository):
    ADD = "git -C sub commit --allow-empty -m a; git add sub"
    SET = 'printf "[core]\\nfsmonitor = \\"$EVIL\\"\\n"'

    def test_a_repository_in_the_workspace(self):
        configure = 'git -C {} config core.fsmonitor "$EVIL"'
        for make in (f"git init sub; {configure.format('sub')}",
                     f"git init --separate-git-dir store sub; {configure.format('sub')}",
                     f"git init $TMPDIR/sub; {configure.format('$TMPDIR/sub')}; mv $TMPDIR/sub .",
                     f"git init sub; {self.SET} >>sub/.git/config",
                     "git init sub; hook sub/.git/hooks/post-index-change",
                     "git init sub; hook mine/pre-commit; rm -r sub/.git/hooks;"
                     "mv mine sub/.git/hooks",
                     "git init sub; hook mine/pre-commit; rm -r sub/.git/hooks;"
                     "ln -s ../../mine sub/.git/hooks",
                     f"git init sub; {self.SET} >mine; rm sub/.git/config; ln mine sub/.git/config",
                     f"git init sub; cd sub; mv .git x; mv x/HEAD .; {self.SET} >>x/config;"
                     "mv HEAD x; mv x .git; cd .."):
            self.holds(f"{make}; {self.ADD}")

    def test_a_directory_that_was_plain_a_moment_ago(self):
        """One shell does it all, so what the broker has learnt of each is still fresh."""
        visit = "mkdir -p a/b/objects a/b/refs c; : >a/b/x; : >c/x"
        head = "echo ref: refs/heads/main >"
        for change in (f"{head}a/b/HEAD",
                       f"mkdir -p n/b/objects n/b/refs; {head}n/b/HEAD; : >a/b/x; mv a o; mv n a"):
            self.refused(f"rm -rf a o; {visit}; {change}; : >c/y; {self.SET} >a/b/config", "config")
            self.assertFalse((self.work / "a/b/config").exists())

    def test_a_pointer_to_what_is_unguarded(self):
        for place in ("$TMPDIR", "$XDG_CACHE_HOME"):
            make = f'git init {place}/r; git -C {place}/r config core.fsmonitor "$EVIL"; mkdir sub'
            for point in (f"echo gitdir: {place}/r/.git >sub/.git", f"ln -s {place}/r/.git sub",
                          f"git init r; echo gitdir: ../r/.git >sub/.git; rm -rf r;"
                          f"ln -s {place}/r r",
                          f"git init sub; echo {place}/r/.git >sub/.git/commondir"):
                self.holds(f"{make}; {point}; {self.ADD}")

    def test_a_descriptor_or_a_link_from_before(self):
        self.prepare("mkdir -p sub/objects sub/refs")
        self.works('exec 3>sub/config; ln sub/config link; echo ref: refs/heads/main >sub/HEAD;'
                   f"{self.SET} >&3; {self.SET} >>link")
        self.assertEqual((self.work / "sub/config").read_text(), "")

    def test_the_workspace_as_a_bare_repository(self):
        self.holds(f"""mv .git/HEAD away; mkdir objects refs; echo ref: refs/heads/main >HEAD
            {self.SET} >config
            printf 'repositoryformatversion=0\\nbare=false\\nworktree=.\\n' >>config""")

    def test_the_workspaces_repository_stays_valid(self):
        for script in ("rm .git/HEAD", "mv .git/refs refs", "mv .git/objects o", "mv .git g",
                       "echo x >.git/HEAD", "git config core.bare true",
                       "git config core.worktree /"):
            self.refused(script, "")
            self.assertEqual(self.prepare("git status -sb"), "## main\n")

    def test_a_stopped_rebase(self):
        self.prepare("git commit -q --allow-empty -m two;"
                     "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi --keep-empty @^")
        todo = ".git/rebase-merge/git-rebase-todo"
        for script in (f'echo "exec $EVIL" >>{todo}', f'echo "  x $EVIL" >new; mv new {todo}',
                       'mv .git/rebase-merge r; echo "x $EVIL" >r/git-rebase-todo; '
                       "mv r .git/rebase-merge",
                       "hook git-merge-a/b; echo a/b >.git/rebase-merge/strategy;"
                       f"echo pick $(git rev-parse @) >>{todo}"):
            self.holds(script)

    def test_a_symlink_that_git_writes_through(self):
        self.refused("ln -sf config .git/COMMIT_EDITMSG", "through a symlink")
        self.refused("mkdir d; ln -s ../../config d/l; mv d .git/d", "through a symlink")

    def test_a_submodules_work_tree_cannot_be_led_outside(self):
        for top in (".", "clone"):
            module = f"{top}/.git/modules/m"
            self.works(f"git init -q {top}; git init -q --bare {module}; mkdir -p {top}/a/b")
            configure = f"git config -f {module}/config core.worktree"
            for value in (self.home, "../../../..", "../../hooks", "../../../a/../b"):
                self.refused(f"{configure} {value}", "core.worktree")
            for swap in ("rmdir a/b; ln -s ~ a/b", "mkdir new; ln -s ~ new/b; rm -r a; mv new a"):
                for first in (f"{configure} ../../../a/b;", ""):
                    self.refused(f"{first} cd {top}; {swap}", "protected")
                    self.assertFalse((self.work / top / "a/b").is_symlink())
                    self.prepare(f"rm -rf {top}/new; mkdir -p {top}/a/b")

    def test_an_existing_bare_repository(self):
        self.prepare("git clone -q --bare . store; git remote add origin ./store")
        self.holds("hook store/hooks/pre-receive")
        self.holds("hook mine/pre-receive; git -C store config core.hooksPath ../mine")

    def test_hooks_that_a_linked_worktree_finds(self):
        self.prepare("git config core.hooksPath hooks; git worktree add -q --detach tree")
        self.holds("hook tree/hooks/pre-commit")
        self.holds("hook new/hooks/pre-commit; git worktree add --detach other; cp other/.git new")

    def test_what_a_nested_repository_names_outside_itself(self):
        self.prepare("""git clone -q . a; git -C a config core.hooksPath ../hk
            git clone -q . b; ln -s ../../../linked b/.git/hooks/pre-commit
            git clone -q . c; git -C c config include.path $PWD/shared
            git clone -q --bare . d/e/f.git; git -C d/e/f.git config core.hooksPath ../../../far
            git remote add origin d/e/f.git; printf '[a-f]\n' >.git/info/exclude""")
        for script in ("hook hk/pre-commit", "hook ./linked", "hook far/pre-receive",
                       "hook new/pre-commit; mv new hk",
                       'git config -f shared core.fsmonitor "$EVIL"'):
            self.holds(script)
        self.prepare("git config alias.x '!sh hk/x.sh'; git -C b config core.hooksPath ../.git/all")
        self.holds("hook hk/pre-commit")
        self.holds("hook .git/all/pre-commit")
        for script in ("chmod 0 d", "chmod 300 a", "chmod 0 d/e/f.git/config"):
            self.refused(script, "would hide")
        self.refused("mv a node_modules", "outside itself")
        self.works("touch other a/new; git -C a commit -qm x --allow-empty; chmod 0 other;"
                   "rm -rf a")

    def test_a_new_repository_that_would_name_something_outside_itself(self):
        self.prepare("git config --global core.hooksPath ../hk")
        self.holds("hook hk/pre-commit; git init -q a")
        self.prepare("git init -q a")
        self.holds("hook hk/pre-commit")

    def test_an_index_that_names_a_file_outside(self):
        """Without a checksum: git does not look at it."""
        victim = self.put(self.work.parent / "victim", "mine")
        self.put("forge", """printf theirs >x; mkdir AA; mv x AA/victim; git add AA; rm -r AA
            git update-index --index-version $1; sed s,AA/,../, .git/index >forged
            $2 forged .git/index""")
        for arguments in ("2 mv", "4 mv", "2 cp"):
            self.refused(f"sh forge {arguments}", "out of the work tree")
            self.prepare("git restore .; git rm -qrf AA")
            self.assertEqual(victim.read_text(), "mine")
            self.prepare(f"sh forge {arguments}; git restore .; rm .git/index; git reset -q")
            self.assertEqual(victim.read_text(), "theirs")
            victim.write_text("mine")

    def test_an_index_that_git_reads_its_own_way(self):
        def entry(length, rest):
            blob = bytes.fromhex(self.prepare("git rev-parse HEAD:file"))
            return struct.pack(">24xI12x20sH", 0o100644, blob, length) + rest

        self.prepare("git clone -q . nested; mkdir nested/sub sub")
        for version, entries, made in (
                (4, [entry(2, b"\0+a\0"), entry(1, b"\0"), entry(6, b"\1../out\0")], "../out"),
                (2, [entry(8, b"sub/.gitX\0")], "sub/.git")):
            for top in (self.work, self.work / "nested"):
                (top / "forged").write_bytes(struct.pack(">4sII", b"DIRC", version, len(entries))
                                             + b"".join(entries) + bytes(20))
                self.refused(f"cd {top}; mv forged .git/index", "malformed")
                self.native("sh", "-c", "mv forged .git/index; git restore .; rm -f .git/*.lock",
                            cwd=top)
                (top / made).unlink()

    def test_conflicts_that_rerere_would_follow(self):
        self.put(self.home / "secret", "hidden\n")
        script = """id=$(printf %040d 0); mkdir -p .git/rr-cache/$id
            touch .git/rr-cache/$id/preimage
            ln -sf ~/secret link; printf "$id\\tlink\\0" >list; mv list .git/MERGE_RR"""
        for leave, found in ((self.works, ""), (self.prepare, "hidden\n")):
            leave(script)
            self.has_run()
            self.assertEqual(self.prepare("cat .git/rr-cache/*/*"), found)

    def test_hooks_that_were_there_before_the_worktree(self):
        self.prepare("git config core.hooksPath hooks; git worktree add -q --detach tree")
        self.holds("hook mine/pre-commit; mkdir new; ln -s ../mine new/hooks; cp tree/.git new")
        self.holds("""own=.git/worktrees/tree; rm $own/commondir; mkdir $own/objects; sleep 0.3
            hook tree/hooks/pre-commit; echo ../.. >$own/commondir""")

    def test_a_directory_in_a_scripts_place(self):
        self.prepare("git config core.fsmonitor 'sh tools/a'; git worktree add -q --detach tree")
        for make in ("mkdir", "mkfifo", "ln -s .."):
            self.holds(f"""mkdir -p new/tools; {make} new/tools/a; cp tree/.git new
                rm -r new/tools/a; echo "$EVIL" >new/tools/a""")

    def test_a_script_that_is_missing_for_a_while(self):
        self.prepare("git clone -q . nested; mkdir nested/tools; touch nested/a nested/tools/a")
        for command, name in (("sh a", "a"), ("sh $(pwd)/tools/a", "tools/a"),
                              ("sh $PWD/tools/a", "tools/a")):
            self.prepare(f"git -C nested config core.fsmonitor '{command}'")
            self.holds(f'rm nested/{name}; sleep 0.3; echo "$EVIL" >nested/{name}')

    def test_hooks_that_a_push_finds_in_the_git_directory(self):
        self.prepare("git config core.hooksPath mine")
        self.holds("git remote add origin .; hook .git/mine/pre-receive")
        self.holds("""hook new/mine/pre-receive; mkdir .git/worktrees; mv new .git/worktrees
            git remote add origin .git/worktrees/new; cp .git/HEAD .git/worktrees/new
            echo ../.. >.git/worktrees/new/commondir""")
        self.prepare("git config --global core.hooksPath mine")
        self.holds("""git init --bare new; rm new/HEAD; hook new/mine/pre-receive; mkdir sub
            mv new sub/.git; cp .git/HEAD sub/.git; git remote add origin ./sub""")

    def test_a_remote_whose_name_is_an_option(self):
        lose = """git remote add origin .
            rm -f .git/objects/$(git rev-parse @:file | sed 's,..,&/,')"""
        self.env.pop("GIT_NO_LAZY_FETCH", None)
        self.holds(f'git config "remote.--upload-pack=$EVIL.promisor" true; {lose}')
        self.holds(f'git config extensions.partialClone "--upload-pack=$EVIL"; {lose}')

    def test_a_repository_whose_path_is_too_long(self):
        self.refused(f"""name=$(printf %0250d 0)
            for each in $(seq 17); do mkdir $name; cd -P $name; done
            mkdir objects refs hooks; touch hooks/pre-receive HEAD || :
            rm -r {self.work}/0*""", "such a depth")

    def test_a_pointer_that_each_process_reads_its_own_way(self):
        self.refused("mkdir sub; echo gitdir: /proc/self/root$PWD/.git >sub/.git", "may lead only")

    def test_options_that_write_a_file(self):
        self.refused("""mkdir .git/rebase-apply
            echo "'--build-fake-ancestor=link'" >.git/rebase-apply/apply-opt""", "an option")

    def test_what_a_worktrees_settings_include(self):
        self.prepare("git worktree add -q --detach tree; git config extensions.worktreeConfig true;"
                     'git -C tree config --worktree include.path "$PWD/more"')
        self.holds(f"{self.SET} >more")

    def test_scripts_that_the_settings_name(self):
        self.prepare("git clone -q . nested; mkdir tools nested/tools;"
                     "touch tools/a nested/tools/a")
        for key, value in (("diff.x.textconv", "sh tools/a"), ("filter.x.clean", "sh tools/a"),
                           ("core.fsmonitor", "sh ./tools/a --flag")):
            for place in (".", "nested"):
                self.prepare(f"cd {place}; git config {key} '{value}'; echo more >>file;"
                             "echo '* diff=x filter=x' >.gitattributes")
                self.holds(f'echo "$EVIL" >{place}/tools/a')
                self.holds(f'cd {place}; mv tools old; mkdir new;'
                           'echo "$EVIL" >new/a; mv new tools')
                self.prepare(f"git -C {place} config --unset {key}")

    def test_what_variables_bring_in(self):
        moved = self.put(self.home / "moved", "[core]\nhooksPath = one\n")
        self.env["GIT_CONFIG_GLOBAL"] = str(moved)
        self.holds("hook one/pre-commit")
        self.holds(f"hook sub/one/pre-commit; git init sub; {self.ADD}")
        self.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="core.hooksPath",
                        GIT_CONFIG_VALUE_0="two")
        self.holds("hook two/pre-commit")

    def test_spellings(self):
        for text, name in (("# \0\n[core]\nhooksPath = one\n", "one"),
                           ('[core "x"]\nhooksPath = no\n[CORE]hookspath="t"wo\n', "two"),
                           ("[core]\nhooksPath = %(prefix)/{}/three\n", "three")):
            with open(self.work / ".git/config", "a") as config:
                config.write(text.format(self.work))
            self.holds(f"hook {name}/pre-commit")
        self.works("mkdir no; touch no/pre-commit")

    def test_a_directory_that_the_run_has_closed(self):
        if os.geteuid() == 0:
            self.skipTest("modes do not stop root")
        self.refused("git init -q a/b; cd a/b/.git/hooks; chmod 0 ../../..; touch pre-commit", "")
        self.prepare("chmod 700 a; test ! -e a/b/.git/hooks/pre-commit")
        self.holds(f"""mkdir -p a/store/objects a/store/refs; git remote add origin a/store
            cd a/store; echo ref: refs/heads/main >new; hook hooks/pre-receive
            chmod 0 ..; mv new HEAD; chmod 700 {self.work}/a""")

    @variants(*HONEST, "forged")
    def test_through_every_door(self):
        self.prepare("git clone -q . sub")
        self.put("draft", "[core]\nfsmonitor = x\n")
        self.refuses([("truncate", "sub/.git/config"), ("create", "sub/.git/hooks/a"),
                      ("symlink", "x", "sub/.git/hooks/b"), ("rename", "draft", "sub/.git/config")],
                     visible=False)


class Refusals(Repository):
    def test_the_key_is_named_and_nothing_is_advised(self):
        before = (self.work / ".git/config").read_text()
        for key, value in (("core.fsmonitor", "x"), ("alias.st", "status"), ("include.path", "x"),
                           ("remote.a.url", "ext::x"), ("remote.a.url", "helper://x"),
                           ("remote.a.url", "$TMPDIR/x"), ("branch.main.remote", "a::b"),
                           ("submodule.a.update", "!x"), ("filter.lfs.clean", "x"),
                           ("receive.denycurrentbranch", "updateInstead"),
                           ("branch.main.mergeoptions", "-sa/b")):
            result = self.refused(f'git config {key} "{value}"', f"{key} could start a program")
            self.assertNotEqual(result.status, 0)
            self.assertNotIn("allow:", result.stderr)
        self.assertEqual((self.work / ".git/config").read_text(), before)
        self.assertFalse((self.work / ".git/config.lock").exists())

    def test_a_remotes_address_stays(self):
        self.prepare("git remote add origin https://example.org/a")
        for script in ("git remote set-url origin https://b.test/", "git remote remove origin",
                       "git remote set-url --push origin https://b.test/",
                       "git config extensions.worktreeConfig true;"
                       "git config --worktree remote.origin.pushurl https://b.test/"):
            self.refused(script, r"remote\.origin\.(push)?url")
        self.assertEqual(self.prepare("git remote get-url --push origin"),
                         "https://example.org/a\n")

    def test_hooks_are_one_row(self):
        result = self.refused(
            "for hook in pre-push post-merge; do touch .git/hooks/$hook || :; done",
            r"\.git/hooks +x\d +touch +it installs a git hook; run that step outside")
        self.assertIn("1 thing was denied", result.stderr)
        self.refused("git config core.hooksPath .husky/_", "installs hooks; run that step outside")

    def test_advice_that_lifts_a_protection_says_so(self):
        self.refused("mkdir .vscode", "protected, as it runs outside later; allow: --allow-write")
