from storymark.cli import main

main()
