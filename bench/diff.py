from surfel.harness.cli import run_verb

if __name__ == "__main__":
    run_verb("diff")
