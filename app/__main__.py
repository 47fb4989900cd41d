"""`python -m canthus.app`, the same as `canthus`."""

from canthus.app.cli import main

if __name__ == "__main__":
    main()
