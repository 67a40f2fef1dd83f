# Made-up rows in the source's shape, with each image as a data URL.
settings: {"*": {subjects: [Art, Math]}}
MMMU/MMMU/Art/validation.jsonl.gz:
  - &row
    id: validation_Art_1
    question: <image 1> Which colour fills the canvas?
    options: "['Blue', 'Red', 'Green']"
    explanation: ''
    image_1: data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAFklEQVR4nGP8z8DAwMDAxMDAwMDAAAANHQEDasKb6QAAAABJRU5ErkJggg==
    image_2: null
    image_3: null
    image_4: null
    image_5: null
    image_6: null
    image_7: null
    img_type: "['Paintings']"
    answer: B
    topic_difficulty: Easy
    question_type: multiple-choice
    subfield: Fine Arts
  - <<: *row
    id: validation_Art_2
    question: Which canvas is red?
    options: "['<image 1>', '<image 2>']"
    image_2: data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAFklEQVR4nGNkYPjPwMDAxMDAwMDAAAALHwEDmIWXfgAAAABJRU5ErkJggg==
    answer: A
MMMU/MMMU/Math/validation.jsonl.gz:
  - {<<: *row, id: validation_Math_1, question: 'What share of <image 1> is one pixel?', options: '[]', question_type: open,
    answer: "['1/4', '0.25']"}
  - {<<: *row, id: validation_Math_2, question: 'Name the shape in <image 1>.', options: '[]', question_type: open,
    answer: Square}
