# @package _global_
experiment:
  name: classic
  pipelines:
    tiny + kNN: {ensemble: tiny, classifier: knn}
    bow + kNN: {ensemble: bow, classifier: knn}
    bow + linear SVM: {ensemble: bow, classifier: {name: svm, kernel: linear}}
    pyramid: {ensemble: pyramid, classifier: svm}
    fisher: {ensemble: fisher, classifier: {name: svm, kernel: linear}}
  published:
    scene15:
      tiny + kNN: 20–21
      bow + kNN: 51.5–52
      bow + linear SVM: 60–72.9
