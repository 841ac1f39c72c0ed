#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace wiremill {

/// Hands out objects that come back when they are let go, so that the memory inside them is used again.
/// Safe on any thread, and the objects may outlive it.
template <class T>
class Recycler {
 public:
  /// The object is new, or as `on_return` left it.
  std::shared_ptr<T> take(void (*on_return)(T&)) {
    std::unique_lock lock(spare_->mutex);
    std::shared_ptr<T> object;
    if (!spare_->objects.empty()) {
      object = std::move(spare_->objects.back());
      spare_->objects.pop_back();
    }
    lock.unlock();
    if (!object) object = std::make_shared<T>();
    T* const lent = object.get();
    return {lent, [spare = spare_, object = std::move(object), on_return](T*) mutable {
              on_return(*object);
              const std::scoped_lock returning(spare->mutex);
              spare->objects.push_back(std::move(object));
            }};
  }

 private:
  struct Spare {
    std::mutex mutex;
    std::vector<std::shared_ptr<T>> objects;
  };

  std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
};

}  // namespace wiremill
